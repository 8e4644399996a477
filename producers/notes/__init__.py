"""Notes and handoffs, the checks that they carry, and the Markdown files that mirror their shelves."""
