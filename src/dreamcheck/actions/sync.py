"""Carrying the global store to and from a git remote."""

import tempfile
from pathlib import Path

from msgspec import Struct

from dreamcheck.actions import settings
from dreamcheck.actions.opening import opened
from dreamcheck.changes import decisions, edits, journal, queue, writer
from dreamcheck.changes.context import Context
from dreamcheck.errors import DreamcheckError, count
from dreamcheck.fleet.exchange import Exchange, Plan
from dreamcheck.fleet.remote import Clone
from dreamcheck.git import GitError
from dreamcheck.redact import scan
from dreamcheck.state import database

_ATTEMPTS = 4


class Synced(Struct):
    remote: str
    sent: list[str]
    received: list[str]
    queued: list[str]
    deleted: list[str]  # Those of the above that are deletions.
    notices: list[str]


def _address(context: Context, given: str | None) -> str:
    url = given or context.settings.fleet.remote
    if not url:
        raise DreamcheckError("there is no remote yet; give one with --remote URL, and it is remembered")
    if any(secret.is_credential for secret in scan(url)[1]):
        raise DreamcheckError("the remote's address holds a secret; use SSH or one of git's credential helpers")
    folder = context.project.cwd / Path(url).expanduser()
    return str(folder.resolve()) if folder.is_dir() else url


def _sent(context: Context, exchange: Exchange, url: str) -> Plan:
    """A push that another machine got ahead of is planned again."""
    tips: list[str | None] = []
    while True:
        with tempfile.TemporaryDirectory() as folder:
            clone = Clone(url, Path(folder))
            with writer.locked(context):
                plan = exchange.plan(clone.notes(context.settings.limits, context.notices), clone.tip is not None)
            try:
                if plan.outgoing:
                    clone.push(plan.outgoing, f"Update {count(len(plan.outgoing), 'shared fact')}")
                return plan
            except GitError:
                if clone.tip in tips or len(tips) == _ATTEMPTS:
                    raise
                tips.append(clone.tip)


def sync(directory: Path, remote: str | None, own: bool) -> Synced:
    with opened(directory, "work") as context, database.lock("sync"):
        url, fleet, batch = _address(context, remote), context.settings.fleet, journal.new_id()
        exchange = Exchange(context, url, own or url in fleet.own_remotes)
        plan = _sent(context, exchange, url)
        exchange.keep(plan)
        if not fleet.remote:
            settings.change("fleet.remote", url)
        if own and url not in fleet.own_remotes:
            settings.change("fleet.own_remotes", [*fleet.own_remotes, url])
        if plan.provenance:
            with writer.locked(context):
                writer.commit(
                    context,
                    lambda: edits.drafted(context.project, plan.provenance),
                    "provenance from the remote",
                    batch,
                )
        ids = {incoming.id for incoming in plan.incoming}
        waiting = sorted((p for p in queue.with_status(context.db, "pending") if p.id in ids), key=lambda p: p.name)
        taken = decisions.accept_unasked(context, [p for p in waiting if not exchange.needs_review(p)], batch)
        received, queued = [p.name for p in taken], [p.name for p in waiting if p not in taken]
        deleted = sorted(plan.deleted & {*plan.sent, *received, *queued})
        return Synced(url, plan.sent, received, queued, deleted, context.notices)
