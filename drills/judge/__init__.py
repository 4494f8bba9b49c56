"""Holds recordings to a drill's checks, and makes the `Result` with its verdict."""
