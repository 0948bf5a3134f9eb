"""Workflows that recur in the stored commands. It reads and proposes, and runs nothing."""
