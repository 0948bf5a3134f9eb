"""Where each client looks for instructions and memory inside a repo. The registry holds the answers."""

from dreamcheck.clients.registry import instruction_files, subagent_stores
from dreamcheck.clients.registry import scope_globs as scope

__all__ = ["instruction_files", "scope", "subagent_stores"]
