"""Backends that send a prompt and a schema to a model and return a validated answer."""
