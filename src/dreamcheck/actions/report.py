"""Everything about one project's memory, gathered for one page."""

import webbrowser
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, config, progress
from dreamcheck.actions import report_dreams, report_facts, review
from dreamcheck.actions.opening import opened
from dreamcheck.actions.status import Status, overview
from dreamcheck.changes import files, queue
from dreamcheck.changes.context import Context
from dreamcheck.errors import DreamcheckError, count, storage_error
from dreamcheck.fleet import network
from dreamcheck.notes.fact import Verdict
from dreamcheck.notes.textfile import digest
from dreamcheck.state import database

MOST_FACTS = 10_000
MOST_PROPOSALS = 50
_MOST_EDGES = 5_000


class Report(Struct, kw_only=True):
    made: str
    status: Status
    verdicts: dict[Verdict, int]  # These and `checkers` count every fact, listed or not.
    checkers: dict[str, int]
    checked: report_facts.Checked
    index: list[report_facts.IndexLine]
    cutoff: config.Cutoff
    past: report_dreams.Past
    proposals: list[review.Shown]
    costs: network.Costs
    graph: network.Graph
    notices: list[str]


class Written(Struct):
    file: str
    opened: bool
    facts: int
    verdicts: dict[Verdict, int]
    dreams: int
    pending: int
    notices: list[str]


def _proposals(context: Context) -> list[review.Shown]:
    waiting, shown = queue.with_status(context.db, "pending"), []
    if len(waiting) > MOST_PROPOSALS:
        context.notices.add(f"the report holds the {MOST_PROPOSALS} most valuable of {count(len(waiting), 'proposal')}")
    for done, proposal in enumerate(waiting[:MOST_PROPOSALS]):
        progress.report("Previewing proposals", done, min(len(waiting), MOST_PROPOSALS))
        shown.append(review.shown(context, proposal))
    return shown


def _gather(directory: Path) -> Report:
    with opened(directory, "look") as context:
        status = overview(context)
        checked = report_facts.checked(context)
        every, checked.facts = checked.facts, checked.facts[:MOST_FACTS]
        if len(every) > MOST_FACTS:
            context.notices.add(
                f"the report counts all {len(every):,} facts, and lists the {MOST_FACTS:,} that most need attention"
            )
        verdicts = Counter(row.verdict for row in every)
        return Report(
            made=clock.now(),
            status=status,
            verdicts={name: verdicts[name] for name in report_facts.VERDICTS},
            checkers=Counter(row.checked_by for row in every if row.checked_by),
            checked=checked,
            index=report_facts.index_lines(context),
            cutoff=context.settings.cutoff,
            past=report_dreams.past(context),
            proposals=_proposals(context),
            costs=network.costs(context),
            graph=network.graph(context.project.global_store.facts, _MOST_EDGES),
            notices=context.notices,
        )


def cached() -> list[Path]:
    """The reports in the cache folder."""
    return list(config.cache_dir().glob("report-*.html"))


def _chosen(path: Path) -> Path:
    """No journal stands behind this write, so a slip of the hand must not replace a note or a source file."""
    path = path.resolve()
    if path.is_dir():
        raise DreamcheckError(f"{path}: is a folder; --output takes the name of a file")
    if path.suffix.lower() not in (".html", ".htm"):
        raise DreamcheckError(f"{path}: a report's name ends in .html")
    return path


def _in_cache(root: str) -> Path:
    """One for each project, so that old ones do not pile up."""
    folder = config.cache_dir().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"report-{digest(root, length=8)}.html"


def report(directory: Path, output: str | None, draw: Callable[[Report], str]) -> Written:
    """Writes the page that `draw` makes."""
    try:
        chosen = None if output is None else _chosen(directory / output)
        found = _gather(directory)
        page = draw(found).encode(errors="replace")
        with database.lock("report"):
            path = chosen or _in_cache(found.status.root)
            files.write(path, page, mode=0o600)
    except OSError as error:
        raise storage_error(error) from error
    facts, pending = found.status.facts, found.status.pending
    return Written(str(path), False, facts, found.verdicts, found.past.total_dreams, pending, found.notices)


def open_in_browser(written: Written) -> None:
    written.opened = webbrowser.open(Path(written.file).as_uri())
    if not written.opened:
        written.notices.append("found no browser to open the report in")
