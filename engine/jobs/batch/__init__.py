"""The same questions about many files."""
