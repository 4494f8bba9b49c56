"""What runs inside a live lab's namespaces. Clients reach it only through its sockets."""
