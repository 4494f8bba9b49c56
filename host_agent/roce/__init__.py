"""The transports that MRC is compared with."""
