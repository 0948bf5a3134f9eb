"""Takes one of our edits back out of a file that others may have edited since."""

from difflib import SequenceMatcher

from dreamcheck.changes.draft import FileStep
from dreamcheck.errors import Conflict
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.textfile import TextFile


def revert_step(step: FileStep, current: bytes | None) -> bytes | None:
    """Returns the file's content without this step. Raises Conflict if that would lose someone else's edit."""
    if current in (step.after, step.before):
        return step.before
    if current and step.after and b"project_ids:" in current:
        ours, now = Fact.from_bytes(step.path, step.after), Fact.from_bytes(step.path, current)
        if shared_fields.with_holders(ours.note.file, []).text == shared_fields.with_holders(now.note.file, []).text:
            return step.before and _with_later_holders(Fact.from_bytes(step.path, step.before), ours, now)
    before = step.before
    if before is None and step.after and step.path.name == index.NAME:
        # An index that we started holds others' lines by now, so it stays. Only its last line was our edit.
        before = b"".join(step.after.splitlines(keepends=True)[:-1])
    if current is None:
        raise Conflict(f"{step.path}: has been removed or renamed since; put it back to undo this")
    if before is None or step.after is None:
        happened = "created again" if step.after is None else "edited"
        raise Conflict(f"{step.path}: has been {happened} since, and undoing would lose that")
    merged = _without_edit(*map(TextFile.decode, (before, step.after, current)))
    if merged is None:
        raise Conflict(f"{step.path}: the same lines have been edited since, and undoing would lose that")
    return merged.encode()


def _with_later_holders(before: Fact, ours: Fact, now: Fact) -> bytes:
    """Returns the earlier fact with the projects that have pulled it since, which is no reason to refuse an undo."""
    held = shared_fields.merged_holders(*map(shared_fields.holders, (ours, before, now)))
    return shared_fields.with_holders(before.note.file, held).encode()


def _without_edit(before: TextFile, after: TextFile, current: TextFile) -> TextFile | None:
    """Merges three ways: reverses the edit from `before` to `after` in `current`. Returns None on a conflict."""
    matching = SequenceMatcher(None, after.lines, current.lines, autojunk=False).get_matching_blocks()
    now_at = {old + n: new + n for old, new, size in matching for n in range(size)}
    ours = SequenceMatcher(None, after.lines, before.lines, autojunk=False).get_opcodes()
    for operation, start, end, first, last in reversed(ours):
        restored = before.lines[first:last]
        if operation == "insert":
            above = next((now_at[n] + 1 for n in range(start - 1, -1, -1) if n in now_at), 0)
            if not all(line in current.lines for line in restored if line.strip()):
                current = current.splice(above, above, restored)
        elif operation != "equal":
            places = [now_at.get(n, -1) for n in range(start, end)]
            if -1 in places or places[-1] - places[0] != end - start - 1:
                return None
            current = current.splice(places[0], places[-1] + 1, restored)
    return current
