"""A workflow as a skill, and the proposal to create it.

It goes into the user's own skills folder, since no file may appear in a repo unasked. Only the user can start
it, so the client loads nothing of it into other sessions, and no agent runs its commands of its own accord.
"""

import re
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Create
from dreamcheck.changes.proposal import WEAK, Proposal
from dreamcheck.errors import count
from dreamcheck.notes import frontmatter
from dreamcheck.notes.textfile import digest
from dreamcheck.patterns import templates
from dreamcheck.patterns.recurrence import Usage, Workflow

_LONGEST_NAME = 56  # The client takes 64, which leaves room to tell namesakes apart.
_VALUE = WEAK - 5  # One that nobody looks at expires, and makes way for the next.
_NOT_IN_A_NAME = ("task", "run", "py", "sh", "js", "scripts", "claude", "anthropic")


class Wording(NamedTuple):
    """A model's part in a skill. The commands are never its to write."""

    name: str = ""
    description: str = ""
    notes: str = ""
    reason: str = ""


def id_for(context: Context, workflow: Workflow) -> str:
    return queue.id_for(context, proposal.SKILL, *workflow.steps)


def _name(context: Context, workflow: Workflow, wanted: str) -> str:
    project = context.project
    text = f"{project.name[:24]} {wanted or ' '.join(map(templates.job, workflow.steps))}"
    words = dict.fromkeys(word for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in _NOT_IN_A_NAME)
    name = "-".join(words)[:_LONGEST_NAME].strip("-") or "workflow"
    places = (project.config_dir, project.root / ".claude")
    is_taken = any((place / part).exists() for place in places for part in (f"skills/{name}", f"commands/{name}.md"))
    return f"{name}-{digest(project.main_root, *workflow.steps, length=6)}" if is_taken else name


def _text(context: Context, workflow: Workflow, usage: Usage, name: str, wording: Wording) -> str:
    project = context.project
    place = re.sub(r"[^\w .-]", "", project.name)
    fields = {
        "name": name,
        "description": wording.description or f"Run {', then '.join(workflow.steps)} in {place}.",
        "disable-model-invocation": True,
        "metadata": {"distilled_in": str(project.main_root)},
    }
    paragraphs = (
        "\n".join(["---", *frontmatter.dump(fields), "---"]),
        f"This is for the project {place}. In any other, say so and stop.",
        "Run this from the project's root:",
        f"```sh\n{usage.command}\n```",
        wording.notes,
        "If a step fails, stop and show its error. Otherwise say in one line that it passed.",
    )
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def propose(context: Context, workflow: Workflow, usage: Usage, wording: Wording | None = None) -> Proposal:
    """Never safe: an agent chose these commands, and nobody has vouched for them."""
    said = wording or Wording()
    name = _name(context, workflow, said.name)
    path = context.project.config_dir / "skills" / name / "SKILL.md"
    seen = f"{workflow.title} ran {count(workflow.count, 'time')} on {count(workflow.days, 'day')}"
    return Proposal(
        id=id_for(context, workflow),
        kind=proposal.SKILL,
        name=name,
        reason=f"{seen}; as a skill it would be /{name}",
        value=_VALUE,
        details=[
            f"last on {clock.iso(workflow.last)[:10]}, and in just these words on {count(usage.days, 'day')}",
            *([f"a model judged: {said.reason}"] if said.reason else []),
        ],
        edits=[Create(str(path), _text(context, workflow, usage, name, said))],
        steps=list(workflow.steps),
        quoted_turn=usage.turn,
        is_judged=wording is not None,
    )
