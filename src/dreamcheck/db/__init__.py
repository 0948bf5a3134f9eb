"""The SQLite database: connection, migrations, recovery and the table registry."""
