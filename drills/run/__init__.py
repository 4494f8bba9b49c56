"""Plays one run of a plan on a lab, and records what happens. Nothing here judges."""
