"""Answers questions about the code: its files, history, symbols, manifests and tasks."""
