"""Reads a list as a tree of one folder, if nearly all its labels are or were in it: "- **api**: the server"."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from dreamcheck.repo.view import RepoView
from dreamcheck.verify.extract import Mention, Passage
from dreamcheck.verify.rules.path.references import PathReference

_LABEL = re.compile(r"(?:\*\*`?|`)([\w.-]+/?)(?:`|:?\*\*)+")
_FOLDER = re.compile(r"(?<![\w./-])(?:\./)?([\w.][\w./-]*)/(?![\w<{*])")
_MAX_NAMESAKES = 5


def lost_entries(passages: list[Passage], view: RepoView) -> Iterator[PathReference]:
    lists = defaultdict(list)
    for passage in passages:
        label = _LABEL.match(passage.text)
        if label and (mention := passage.mention(*label.span(), "tree", label[1])).is_label and mention.is_claim:
            lists[" ".join((passage.statement.heading, *passage.statement.parents))].append(mention)
    for lead, labels in lists.items():
        # "The handlers in `events/`:" gives the folder. Without that, it takes three labels to tell.
        if named := _FOLDER.findall(lead):
            for folder in view.tree.paths.ending_in(named[-1])[:_MAX_NAMESAKES]:
                yield from _lost_from(folder, labels, view)
        elif len(labels) > 2:
            yield from _lost_from(labels[0].source.bases[0], labels, view)


def _lost_from(folder: str, labels: list[Mention], view: RepoView) -> list[PathReference]:
    history, lost, unknown = view.history, [], 0
    for label in labels:
        name = label.text.rstrip("/")
        place = posixpath.join(folder, name)
        if place in view.tree.paths:
            continue
        if place not in history.gone or not history.existed(place, label.written_at(view)):
            unknown += 1
        # What only moved further down is still somewhere in the folder.
        elif not re.fullmatch(rf"{re.escape(folder)}.*/{re.escape(name)}", history.renamed_to(place) or ""):
            lost.append(PathReference(label, name, (place,)))
    return lost if unknown * 3 < len(labels) else []
