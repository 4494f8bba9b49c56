"""Builds and loads the C, holds a switch's state, and passes frames through it."""
