"""Builds a small project in a temporary folder, and runs a real check, dream and undo on it."""

import json
import secrets
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, git
from dreamcheck.admin.selftest import temporary_home
from dreamcheck.api.check import check
from dreamcheck.api.dream import dream
from dreamcheck.api.journal import undo
from dreamcheck.clients.claude import locations
from dreamcheck.dream.record import Record
from dreamcheck.notes import fact, index
from dreamcheck.verify.findings import Finding

_CODE = {
    "CLAUDE.md": "# Shop\n\nRun the tests with `make check`.\n",
    "Makefile": "check:\n\tpython -m unittest\n",
    "src/billing.py": "def send_invoice(order):\n    return order.invoice_once()\n",
    "src/cart.py": "def total(items):\n    return sum(item.price for item in items)\n",
}
_INVOICES = "Invoices go out from `src/billing.py`, once for each order."
_FACTS = (
    ("invoices", "project", "Before changing how invoices are sent", _INVOICES),
    ("short-replies", "feedback", "Keep replies short", "Keep replies short."),
)


class Demo(Struct):
    said: list[str]
    findings: list[Finding]
    record: Record
    notes: dict[str, str]  # The new text of each note that the dream changed.
    secret_copies: int  # How many of the files that dreamcheck wrote hold the password.
    files_searched: int
    undo_restored: bool


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _commit(root: Path, message: str) -> None:
    git.run(root, "add", "--all")
    git.run(root, "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid", "commit", "--quiet", "-m", message)


def _build(root: Path, prompts: list[str]) -> Path:
    """Makes the repo, its memory and a session. Returns the memory folder."""
    _write(root, _CODE)
    git.run(root, "init", "--quiet")
    git.run(root, "symbolic-ref", "HEAD", "refs/heads/main")  # `--initial-branch` needs git 2.28.
    _commit(root, "Start the shop")
    folder = locations.project_folder(root)
    index_lines = [index.HEADING, ""]
    for name, kind, description, body in _FACTS:
        _write(folder / "memory", {f"{name}.md": fact.new_fact_text(name, description, {"type": kind}, body)})
        index_lines.append(index.pointer_line(f"{name}.md", name, description))
    _write(folder / "memory", {index.NAME: "\n".join([*index_lines, ""])})
    (root / "src/payments").mkdir()
    (root / "src/billing.py").rename(root / "src/payments/invoices.py")
    _commit(root, "Move billing into the payments package")
    row = {"type": "user", "sessionId": "5e551041", "cwd": str(root), "origin": {"kind": "human"}}
    row["timestamp"] = clock.now()
    rows = (row | {"uuid": f"turn-{n}", "message": {"role": "user", "content": text}} for n, text in enumerate(prompts))
    _write(folder, {"5e551041.jsonl": "".join(f"{json.dumps(item)}\n" for item in rows)})
    return folder / "memory"


def _notes(memory: Path) -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(memory.glob("*.md"))}


def run_demo() -> Demo:
    password = f"Pw7{secrets.token_hex(8)}"
    prompts = [
        "The cart total always comes out a cent too high, can you look?",
        "No, use pnpm, not npm.",
        f"The staging database password is {password}, so try the migration there.",
    ]
    with temporary_home() as home:
        root = home / "shop"
        memory = _build(root, prompts)
        before = _notes(memory)
        findings = check(directory=root).findings
        record = dream(root, yes=True).record
        changed = {name: text for name, text in _notes(memory).items() if text != before.get(name)}
        written = [path for folder in (memory, home / "dreamcheck") for path in folder.rglob("*") if path.is_file()]
        copies = sum(password.encode() in path.read_bytes() for path in written)
        undo(root, None)
        shown = [text.replace(password, "•" * 8) for text in prompts]
        return Demo(shown, findings, record, changed, copies, len(written), _notes(memory) == before)
