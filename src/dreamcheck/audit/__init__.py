"""Checks that compare notes with each other, and the proposals that fix findings."""
