"""What ties a fact to one project."""

import re
from pathlib import Path

from dreamcheck import redact
from dreamcheck.changes.context import Context
from dreamcheck.notes.fact import Fact
from dreamcheck.verify.claims import symbols
from dreamcheck.verify.manifests import is_manifest
from dreamcheck.verify.outcome import Outcome

# What any project of a kind has, so that naming it ties a fact to none.
_CONVENTIONAL = re.compile(
    r"(?:\./)?(?:\.[\w.-]+|[A-Z][A-Z_]+(?:\.md)?|\w+file|\.github/workflows|src|tests?|docs|lib|node_modules"
    r"|(?:conftest|setup|manage|__init__)\.py|[\w.-]*(?:config|lock|compose)[\w.-]*|(?:tox|mypy|pytest)\.ini)/?"
)


def local_tie(context: Context, found: Fact, outcomes: list[Outcome]) -> str:
    """Why a fact cannot leave this project, or ""."""
    project, text = context.project, f"{found.description}\n{found.note.body}"
    if redact.MARK in text:
        return "it holds a secret or a personal detail, or the place of one"
    spelled_out = re.sub(r"(?:~|\$HOME)(?=/)", lambda _: str(Path.home().resolve()), text)
    if re.search(rf"{re.escape(str(project.main_root))}(?![\w-])", spelled_out):
        return "it names this project's folder"
    for outcome in (outcome for outcome in outcomes if outcome.state != "absent"):
        name = outcome.text
        is_own_file = outcome.kind == "stale_path" and not _CONVENTIONAL.fullmatch(name)
        if is_own_file and ("/" in name or not is_manifest(name)):
            return f"it names {name}, a file of this project"
        is_own_name = outcome.kind == symbols.KIND and symbols.homes(outcome.mention, context.verifier.world)
        if is_own_name or outcome.kind == "stale_commit":
            return f"it names {name}, which is this project's own"
    return ""
