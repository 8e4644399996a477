"""``libctx run``: starts an agent behind a private proxy, and ends the proxy with it."""
