"""Where each coding agent keeps its files, what it loads, and how its transcripts are read."""
