"""The `mrclab` command: argument parsing and rendering."""
