"""A lab in virtual time: the same agents and the same P4, on an event queue."""
