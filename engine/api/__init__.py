"""The Python door: `Engine` and `connect`, which offer every verb over a `Model`."""
