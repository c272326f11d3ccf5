"""The System One HTTP API."""
