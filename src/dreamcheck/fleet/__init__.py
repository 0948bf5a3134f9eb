"""Sharing facts between projects and machines. It reads, and returns proposals."""
