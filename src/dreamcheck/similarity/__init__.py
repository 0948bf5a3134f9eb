"""Compares statements and finds similar texts."""
