"""Reads and writes the git remote of `sync`, through a temporary bare clone.

Git checks out and merges nothing, so no file of the remote can run or leave conflict markers.
"""

import os
import time
from contextlib import closing
from pathlib import Path

from dreamcheck import git
from dreamcheck.config import Limits
from dreamcheck.errors import Notices, StorageError
from dreamcheck.textfile import TextFile


class Clone:
    def __init__(self, url: str, folder: Path) -> None:
        self._folder = folder
        options = ("-q", "--bare", "--no-local", "--no-single-branch", "--depth=1", "--template=")
        self._git("clone", *options, "--", url, ".")
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
        tips = dict(line.split() for line in listed.splitlines())
        head = self._git("symbolic-ref", "-q", "HEAD", ok=(0, 1)) or "refs/heads/main"
        self._branch = next((name for name in (head, "refs/heads/main", *tips) if name in tips), head)
        self.tip = tips.get(self._branch)

    def _git(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(git.run(self._folder, *args, stdin=stdin, ok=ok, online=True)).strip()

    def notes(self, folder: str, nested: bool, limits: Limits, notices: Notices) -> dict[str, TextFile | None]:
        """Returns the notes in a folder by name. One that is too large or is not a plain file maps to None."""
        if not self.tip:
            return {}
        tree = self._git("ls-tree", "-lzr" if nested else "-lz", self.tip, "--", folder or ".")
        rows = (row.split(None, 4) for row in tree.split("\0") if row)
        listed = [row for row in rows if row[4].endswith(".md")]
        if len(listed) > limits.facts:
            raise StorageError(f"the remote holds more than {limits.facts:,} facts (limits.facts)")
        files: dict[str, TextFile | None] = {}
        with closing(git.BlobReader(self._folder)) as blobs:
            for mode, _, blob, size, name in listed:
                content = blobs.read(blob) if mode.startswith("100") and int(size) <= limits.note_bytes else None
                files[name[len(folder) : -len(".md")]] = None if content is None else TextFile.decode(content)
                if content is None:
                    notices.add(f"skipped the remote's {name}: it is too large, or not a plain file")
        return files

    def push(self, changed: dict[str, str], message: str) -> None:
        """Pushes one commit on top of the fetched tip. An empty text removes its file."""

        def data(text: str) -> bytes:
            content = text.encode(errors="replace")
            return b"data %d\n%s\n" % (len(content), content)

        author = self._git("var", "GIT_COMMITTER_IDENT", ok=(0, 128)) or f"dreamcheck <> {int(time.time())} +0000"
        stream = [os.fsencode(f"commit {self._branch}\ncommitter {author}\n"), data(message)]
        if self.tip:
            stream.append(f"from {self.tip}\n".encode())
        for name, text in changed.items():
            stream.append(f"M 100644 inline {name}.md\n".encode() + data(text) if text else f"D {name}.md\n".encode())
        self._git("fast-import", "--quiet", stdin=b"".join(stream))
        self._git("push", "-q", "origin", self._branch)
