"""The conversation model and its SQLite store. All SQL is in this package."""
