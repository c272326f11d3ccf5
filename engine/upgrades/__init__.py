"""Readers of what earlier releases stored. Doors open tables and stores through these."""
