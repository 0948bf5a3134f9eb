"""Turns sessions and commits into signals, candidate facts and takeaways."""
