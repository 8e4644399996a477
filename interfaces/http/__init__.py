"""The governor process, and the client that gives Python the library's interface on it."""
