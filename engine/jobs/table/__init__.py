"""The same questions about every picture."""
