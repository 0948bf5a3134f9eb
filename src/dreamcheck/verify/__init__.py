"""Checks what notes say against the repo, and reports findings. Nothing here writes."""
