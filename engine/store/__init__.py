"""Answers, labels and lessons by content and question, in one SQLite file for each table or browser."""
