"""Paging for AI agents' prompts: keep everything, send what fits."""
