"""What a drill file may say, and how it becomes a `Plan`. Nothing here starts a lab."""
