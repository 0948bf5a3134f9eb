"""The demo, told step by step."""

from pathlib import Path

from dreamcheck.actions.demo import Demo
from dreamcheck.render import findings
from dreamcheck.render.dashboard import dashboard
from dreamcheck.render.screen import Screen


def demo(screen: Screen, result: Demo) -> None:
    def step(text: str) -> None:
        screen.line()
        screen.line((text, "bold cyan"))

    screen.line("A made-up shop in a temporary folder, with two remembered facts. Your own memory is not touched.")
    step("In one session, the user said:")
    screen.quote(result.said)
    step("$ dreamcheck check")
    for found in result.findings:
        findings.finding(screen, found, f"memory/{Path(found.file).name}")
    step("$ dreamcheck dream --yes")
    dashboard(screen, result.record)
    step("The memory now:")
    for name, text in result.notes.items():
        screen.line((f"memory/{name}", "bold"), indent=2)
        screen.quote(text.rstrip().split("\n"))
    step("And afterwards:")
    copies = (
        f"The password is in {result.secret_copies} of the {result.files_searched} files of the memory and of"
        " dreamcheck's own data."
    )
    screen.line(("✗ ", "red") if result.secret_copies else ("✓ ", "green"), copies, indent=2, hang=2)
    restored = "put every note back as it was" if result.undo_restored else "did not restore the notes"
    screen.line(
        ("✓ ", "green") if result.undo_restored else ("✗ ", "red"),
        f"`dreamcheck undo` {restored}.",
        indent=2,
        hang=2,
    )
    screen.line()
    screen.line(
        "In a project of yours, try `dreamcheck status` and `dreamcheck dream --dry-run`. Neither changes anything."
    )
