"""Our own SQLite database and its migrations."""
