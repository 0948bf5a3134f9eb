"""Back ends: a prompt and a schema in, a validated value out."""
