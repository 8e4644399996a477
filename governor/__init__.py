"""Decides what each request holds, and carries out the operations that span several tables."""
