"""Other memory tools' data: found, read, and returned as what it would be here. No source is ever written."""
