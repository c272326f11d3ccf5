"""The tabs for long jobs: batch, timeline and evaluation."""
