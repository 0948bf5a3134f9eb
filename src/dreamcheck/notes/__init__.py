"""Markdown memory as it is stored: frontmatter, facts, indexes and stores."""
