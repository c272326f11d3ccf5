"""Work made of many requests."""
