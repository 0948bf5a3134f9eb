"""Shares facts between a user's projects and machines, through the global store."""
