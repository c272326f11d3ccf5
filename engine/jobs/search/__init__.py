"""Searching many pictures with few model calls: an index proposes, and the model judges."""
