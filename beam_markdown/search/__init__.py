"""Answer a question from a SQLite or PostgreSQL target, by keyword and by meaning."""
