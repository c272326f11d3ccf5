"""Watching a camera: a sentence as a sensor, and those who are told when it changes."""
