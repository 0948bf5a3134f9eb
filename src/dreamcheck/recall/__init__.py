"""Comparing remembered text."""
