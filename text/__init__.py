"""Turns text into token counts, passages, search terms and vectors."""
