"""Turns input into records: events, notes, files and imports."""
