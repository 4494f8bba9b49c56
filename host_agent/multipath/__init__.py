"""What makes it MRC: spraying over EVs, finding losses early, and retiring dead paths."""
