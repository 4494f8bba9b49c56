"""What hosts send to each other, on any transport: streams, files and collectives."""
