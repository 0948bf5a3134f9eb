"""Keeps the insights and project memories of a markdown vault, such as one of Obsidian."""
