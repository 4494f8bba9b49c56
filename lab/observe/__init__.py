"""Ways to look at a lab: status, captures, traces, health, frame accounting and overload."""
