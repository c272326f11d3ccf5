"""The same questions about a video over time."""
