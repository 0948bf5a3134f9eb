"""The pass: its phases, its rigor, the tasks for a model and the cycle record."""
