"""The only way that a note changes: the gate, the queue, the writer and the journal."""
