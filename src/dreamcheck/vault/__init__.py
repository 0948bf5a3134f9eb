"""Insights and project memories of a markdown vault. This room reads and returns edits; it writes no note."""
