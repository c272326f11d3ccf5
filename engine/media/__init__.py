"""Bytes to upright RGB pixels. Nothing here needs torch."""
