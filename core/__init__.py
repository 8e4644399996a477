"""Values and rules that every layer shares: records, message formats, limits, settings and errors."""
