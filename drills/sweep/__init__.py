"""Runs a drill over values and seeds, into one table."""
