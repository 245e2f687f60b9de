"""One SQLite database for each account."""
