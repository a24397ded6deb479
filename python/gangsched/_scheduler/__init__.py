"""The scheduler that a host drives."""
