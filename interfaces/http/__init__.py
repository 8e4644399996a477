"""The server that ``libctx serve`` runs, and the client that ``connect`` returns."""
