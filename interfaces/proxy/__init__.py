"""The proxy: a client sends its whole transcript, and the provider gets a governed request."""
