"""What writes records."""
