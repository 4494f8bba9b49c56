"""Writes a `Result` to a folder: the JSON, the tables, and the page with its charts."""
