"""What breaks first as a cluster grows."""
