"""The brief, and running the checks that it reports."""
