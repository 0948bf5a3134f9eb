"""Installing, settings and the doctor's findings."""

import json
from itertools import groupby

from dreamcheck.actions.doctor import Diagnosis
from dreamcheck.actions.install import Item, Registered
from dreamcheck.actions.settings import InForce
from dreamcheck.render.screen import Screen, short_path

_SIGNS = {"ok": ("✓ ", "green"), "note": ("· ", "yellow"), "problem": ("✗ ", "red")}


def plan(screen: Screen, items: list[Item], adding: bool) -> None:
    for file, group in groupby(items, key=lambda item: item.file):
        screen.line((short_path(file), "bold"), wrap=False)
        for item in group:
            screen.line(("+ " if adding else "- ", "green" if adding else "red"), item.what, indent=2)
            for line in item.text.splitlines() if adding else ():
                screen.line((line, "dim"), indent=6, wrap=False)


def registered(screen: Screen, result: Registered, client: str | None) -> None:
    if not result.applied:
        screen.line("Nothing was changed." if result.changes else "There is nothing to do.")
    else:
        screen.line("Done." if client == "path" else "Done. It takes effect in the client's next session.")


def diagnosis(screen: Screen, result: Diagnosis) -> None:
    for check in result.checks:
        screen.line(_SIGNS[check.state], (f"{check.name:<10}", "bold"), check.detail, hang=12)
        if check.remedy:
            screen.line((check.remedy, "dim"), indent=12)


def settings(screen: Screen, result: InForce) -> None:
    if len(result.settings) > 1:
        screen.line((f"# Yours are in {short_path(result.file)}", "dim"), wrap=False)
    for key, value in result.settings.items():
        screen.line(f"{key} = {json.dumps(value, ensure_ascii=False)}", wrap=False)
