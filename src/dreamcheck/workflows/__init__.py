"""Finds commands that recur across sessions and proposes skills for them."""
