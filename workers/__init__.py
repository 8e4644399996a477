"""What gives passages their vectors: the dispatcher, the RQ worker and the embedded indexer."""
