"""`dreamcheck hook`: fast, quiet and free.

The client waits for every hook, so with nothing changed one answers from a cache and imports only what
`json` and `sqlite3` already have. That is why paths here are strings. All real work is the worker's.
"""
