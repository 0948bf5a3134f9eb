"""Works out how much a dream has to do."""

from dreamcheck import config
from dreamcheck.changes.proposal import Rigor


def suggested_rigor(magnitude: int, bands: config.RigorSettings) -> Rigor:
    """Returns the rigor for a dream whose new commits and candidates add up to `magnitude`."""
    if magnitude >= bands.heavy:
        return "HEAVY"
    return "SUBSTANTIAL" if magnitude >= bands.substantial else "LIGHT"
