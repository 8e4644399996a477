"""The SQLite file: all SQL, and the migrations."""
