"""The request log: an entry for each request, from which its desk, its reasons and its cost can be read."""
