"""The desk: which records a request holds, and in what form. Pure functions, with no I/O and no clock."""
