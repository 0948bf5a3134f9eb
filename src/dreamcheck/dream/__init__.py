"""A dream: its phases, its rigor, the tasks for a model, and the record of what it did."""
