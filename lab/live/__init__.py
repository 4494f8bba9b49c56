"""A lab of real processes in namespaces of its own: Mininet, switches and host agents."""
