"""What decides a request: the desk, recall, and the indexes behind it."""
