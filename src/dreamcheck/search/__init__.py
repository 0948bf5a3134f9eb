"""Finding and comparing remembered text."""
