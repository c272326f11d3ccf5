"""Spreadsheets as people save them, and what their cells say."""
