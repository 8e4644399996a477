"""Keeps a library in sync with a folder: finds its files, reads what changed, and writes in batches."""
