"""Embeds passages: the dispatcher, the RQ worker and the embedded indexer."""
