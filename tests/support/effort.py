"""How hard the seeded tests search. `PROPERTY_EFFORT=10` runs ten times the seeds and rounds, and tries more kills."""

import os

EFFORT = int(os.environ.get("PROPERTY_EFFORT", "1"))
