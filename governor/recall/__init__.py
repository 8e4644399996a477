"""Recall: from a question to ranked passages, by meaning and by keyword, within a scope."""
