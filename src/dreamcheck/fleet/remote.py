"""The remote that carries the global store, seen through a bare clone that is thrown away.

Nothing is checked out or merged by git, so no file of the remote can run or leave conflict markers.
"""

import os
import time
from pathlib import Path

from dreamcheck import git
from dreamcheck.config import Limits
from dreamcheck.errors import Notices, StorageError
from dreamcheck.textfile import TextFile


class Clone:
    def __init__(self, url: str, folder: Path) -> None:
        self._folder = folder
        self._git(
            "clone", "-q", "--bare", "--no-local", "--no-single-branch", "--depth=1", "--template=", "--", url, "."
        )
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
        tips = dict(line.split() for line in listed.splitlines())
        head = self._git("symbolic-ref", "-q", "HEAD", ok=(0, 1)) or "refs/heads/main"
        self._branch = next((name for name in (head, "refs/heads/main", *tips) if name in tips), head)
        self.tip = tips.get(self._branch)

    def _git(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(git.run(self._folder, *args, stdin=stdin, ok=ok, online=True)).strip()

    def notes(self, limits: Limits, notices: Notices) -> dict[str, TextFile | None]:
        """The markdown files at the top, by name. None for one that cannot be taken."""
        rows = (
            (row.split(None, 4) for row in self._git("ls-tree", "-lz", self.tip).split("\0") if row) if self.tip else ()
        )
        listed = [row for row in rows if row[4].endswith(".md")]
        if len(listed) > limits.facts:
            raise StorageError(f"the remote holds more than {limits.facts:,} facts (limits.facts)")
        found: dict[str, TextFile | None] = {}
        blobs = git.BlobReader(self._folder)
        try:
            for mode, _, blob, size, name in listed:
                content = blobs.read(blob) if mode.startswith("100") and int(size) <= limits.note_bytes else None
                found[name.removesuffix(".md")] = None if content is None else TextFile.decode(content)
                if content is None:
                    notices.add(f"skipped the remote's {name}: it is too large, or not a plain file")
        finally:
            blobs.close()
        return found

    def push(self, changed: dict[str, str], message: str) -> None:
        """One commit on top of what was fetched. An empty text removes its file."""

        def data(text: str) -> bytes:
            content = text.encode(errors="replace")
            return b"data %d\n%s\n" % (len(content), content)

        author = self._git("var", "GIT_COMMITTER_IDENT", ok=(0, 128)) or f"dreamcheck <> {int(time.time())} +0000"
        stream = [os.fsencode(f"commit {self._branch}\ncommitter {author}\n"), data(message)]
        stream += [f"from {self.tip}\n".encode()] if self.tip else []
        for name, text in changed.items():
            stream.append(f"M 100644 inline {name}.md\n".encode() + data(text) if text else f"D {name}.md\n".encode())
        self._git("fast-import", "--quiet", stdin=b"".join(stream))
        self._git("push", "-q", "origin", self._branch)
