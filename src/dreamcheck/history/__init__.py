"""Each transcript, read once and kept redacted."""
