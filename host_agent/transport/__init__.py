"""Reliable writes between QPs. `multipath` and `roce` add the choice of paths to it."""
