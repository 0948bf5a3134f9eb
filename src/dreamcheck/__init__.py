"""Memory for coding agents that is checked against the code.

The names in `__all__` are the public API. Every module below this one is private.
"""

import importlib

__version__ = "0.1.0"

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from dreamcheck.actions.check import CheckResult, check
    from dreamcheck.actions.recall import Hit, Recalled, recall
    from dreamcheck.actions.remember import Remembered, remember
    from dreamcheck.actions.status import Status, status
    from dreamcheck.errors import DreamcheckError
    from dreamcheck.verify.finding import Finding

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

_HOMES = {
    "CheckResult": "actions.check",
    "check": "actions.check",
    "Hit": "actions.recall",
    "Recalled": "actions.recall",
    "recall": "actions.recall",
    "Remembered": "actions.remember",
    "remember": "actions.remember",
    "Status": "actions.status",
    "status": "actions.status",
    "DreamcheckError": "errors",
    "Finding": "verify.finding",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
