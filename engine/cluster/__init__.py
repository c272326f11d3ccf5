"""A model on a Ray cluster."""
