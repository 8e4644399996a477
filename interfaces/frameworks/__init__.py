"""Adapters for agent frameworks. Each needs its extra, and is imported through a module at the top."""
