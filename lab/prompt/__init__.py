"""Mininet's own prompt, on a live lab that is already up."""
