"""Proposals that mend or shrink a store."""
