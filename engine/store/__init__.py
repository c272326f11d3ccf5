"""Answers, labels, lessons and vectors by content and question, in SQLite. `store.py` is the way in."""
