"""Replays a user's own log under several budgets, to show what it would have cost and kept."""
