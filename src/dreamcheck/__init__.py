"""Memory for coding agents that is checked against the code.

The names in `__all__` are the public API. Every module below this one is private.
"""

import importlib

__version__ = "0.1.0"

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from dreamcheck.api.check import CheckResult, check
    from dreamcheck.api.facts import Remembered, remember
    from dreamcheck.api.status import Status, status
    from dreamcheck.errors import DreamcheckError
    from dreamcheck.search.api import Hit, Recalled, recall
    from dreamcheck.verify.findings import Finding

__all__ = [
    "CheckResult",
    "DreamcheckError",
    "Finding",
    "Hit",
    "Recalled",
    "Remembered",
    "Status",
    "check",
    "recall",
    "remember",
    "status",
]

_MODULE_OF = {
    "CheckResult": "api.check",
    "check": "api.check",
    "Hit": "search.api",
    "Recalled": "search.api",
    "recall": "search.api",
    "Remembered": "api.facts",
    "remember": "api.facts",
    "Status": "api.status",
    "status": "api.status",
    "DreamcheckError": "errors",
    "Finding": "verify.findings",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
