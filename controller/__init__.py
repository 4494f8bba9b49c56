"""The table entries of a switch, and the P4Runtime client that installs them once a boot."""
