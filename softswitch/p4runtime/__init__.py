"""The P4Runtime server of one switch. Only this package and `server.py` import gRPC."""
