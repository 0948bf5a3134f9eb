"""From history and commits to signals, and from signals to candidates."""
