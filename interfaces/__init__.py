"""The ways in. They parse, call and format."""
