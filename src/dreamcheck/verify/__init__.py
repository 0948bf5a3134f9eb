"""From what a note says of the repo to verdicts and findings. Nothing here writes."""
