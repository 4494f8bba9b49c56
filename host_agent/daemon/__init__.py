"""An agent's outside: its process, its sockets, and the calls that a lab makes on it."""
