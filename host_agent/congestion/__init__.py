"""How many bytes may be in flight: the interface, and the built-in congestion controls."""
