"""The `mrclab` command: argument parsing and rendering, a file for each command."""
