"""Markdown memory as it is stored: text files, frontmatter, facts, indexes and stores."""
