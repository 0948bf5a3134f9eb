"""Searches facts and past sessions."""
