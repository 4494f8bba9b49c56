"""The fabric as plain data: its file format, names, addresses, paths and sizing."""
