"""Memory for coding agents that is checked against the code.

The names in `__all__` are the public API. Every module below this one is private.
"""

import importlib

__version__ = "0.2.0"

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from dreamcheck.api.check import CheckResult, check
    from dreamcheck.api.facts import Remembered, remember
    from dreamcheck.api.status import Status, status
    from dreamcheck.errors import DreamcheckError
    from dreamcheck.search.api import Hit, Recalled, recall
    from dreamcheck.verify.findings import Finding

__all__ = ["check", "recall", "remember", "status"]
__all__ += ["CheckResult", "DreamcheckError", "Finding", "Hit", "Recalled", "Remembered", "Status"]

_NAMES_BY_MODULE = {
    "api.check": ["CheckResult", "check"],
    "api.facts": ["Remembered", "remember"],
    "api.status": ["Status", "status"],
    "errors": ["DreamcheckError"],
    "search.api": ["Hit", "Recalled", "recall"],
    "verify.findings": ["Finding"],
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
