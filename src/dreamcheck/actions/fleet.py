"""Looking at the whole fleet, and quieting its beacon."""

from pathlib import Path

from msgspec import Struct, structs

from dreamcheck import clock
from dreamcheck.actions.opening import opened
from dreamcheck.changes import writer
from dreamcheck.dream import marker
from dreamcheck.fleet import network as measures


class Tokens(measures.Costs):
    notices: list[str] = []  # noqa: RUF012 - msgspec copies it


def tokens(directory: Path) -> Tokens:
    with opened(directory, "look") as context:
        return Tokens(**structs.asdict(measures.costs(context)), notices=context.notices)


class Network(measures.Graph):
    notices: list[str]


def network(directory: Path, limit: int) -> Network:
    with opened(directory, "look") as context:
        graph = measures.graph(context.project.global_store.facts, limit)
        return Network(**structs.asdict(graph), notices=context.notices)


class Snoozed(Struct):
    until: str


def snooze(directory: Path, days: int | None) -> Snoozed:
    with opened(directory, "work") as context, writer.locked(context):
        until = clock.now(context.settings.fleet.snooze_days if days is None else days)
        marker.update(context.project, beacon_snooze_until=until)
        return Snoozed(until)
