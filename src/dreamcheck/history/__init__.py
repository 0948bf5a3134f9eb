"""Reads each transcript once, and stores it redacted."""
