"""What the pytest fixture gives a test, and what the end of a run says of its checks."""
