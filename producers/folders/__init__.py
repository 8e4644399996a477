"""Keeping a library in step with a folder: walk it, read what changed, and write that in batches."""
