"""The only way that a note changes: gate, queue, review, transaction, journal and undo."""
