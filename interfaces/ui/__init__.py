"""``libctx ui``: a read-only view of a library in the browser, rendered on the server."""
