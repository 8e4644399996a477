"""Records, messages and their provider formats, settings and errors. Nothing here does I/O."""
