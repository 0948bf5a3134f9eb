"""What a model's verdict rests on: lines that code found, or a search that code ran. Each can be tested again."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal

from msgspec import Struct

from dreamcheck import git, quotes
from dreamcheck.errors import DreamcheckError
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_code, join
from dreamcheck.text import digest, one_line
from dreamcheck.verify.rules import evidence

_MAX_DEFINITION_LINES = 80  # An edit at the far end of a longer one seldom bears on the quote.
_LINES_AROUND = 8
_LINES_AROUND_AT_TOP_LEVEL = 2
_MAX_OCCURRENCES = 50


class Proof(Struct, frozen=True, omit_defaults=True):
    """A quote in a file, a commit, a path that exists, one that does not, or a text that no code below a path holds."""

    kind: Literal["quote", "commit", "path", "no_path", "no_text"]
    path: str = ""
    text: str = ""
    line: int = 0
    basis: str = ""  # A digest of the code around the quote, or of the names in the folder.
    file: str = ""  # A digest of the whole file, which spares parsing one that has not changed.

    def __str__(self) -> str:
        if self.kind == "quote":
            return f"{self.path}:{self.line}"
        if self.kind == "commit":
            return f"commit {self.text[:7]}"
        if self.kind == "no_text":
            return f"{one_line(self.text, 60)} is not in {self.path or 'the code'}"
        return f"{self.path} exists" if self.kind == "path" else f"there is no {self.path}"


def quoted(path: str, quote: str, near: int, view: RepoView) -> Proof:
    """Finds a quote, at the place nearest to a line. Raises DreamcheckError if the file does not hold it."""
    cited = evidence.cite_quote(path, quote, view.tree, near)
    first = int(cited.lines.partition("-")[0])
    text = evidence.file_text(view.tree.read(cited.path))
    basis = _surroundings(SourceFile(cited.path, text.encode()), first, first + cited.quote.count("\n"))
    return Proof("quote", cited.path, cited.quote, first, basis, digest(view.tree.read(cited.path)))


def committed(commit: str, view: RepoView) -> Proof:
    sha = view.history.repo.resolve(commit) if view.history.repo else None
    if sha is None or not view.history.has_commit(sha):
        raise DreamcheckError(f"{commit} is not a commit of this branch")
    return Proof("commit", text=sha)


def existing(path: str, view: RepoView) -> Proof:
    place = _in_project(path)
    if place and place not in view.tree.paths:
        raise DreamcheckError(f"{path} is not a file or folder that git would track")
    return Proof("path", place, basis=_listing(place, view))


def missing_path(path: str, view: RepoView) -> Proof:
    proof = Proof("no_path", _in_project(path))
    if not proof.path or view.tree.exists(proof.path):
        raise DreamcheckError(f"{path} exists")
    return proof


def missing_text(text: str, path: str, view: RepoView) -> Proof:
    proof = Proof("no_text", existing(path, view).path, text)
    if found := _files_with([text], view)[text, proof.path]:
        raise DreamcheckError(f"{found[0]} holds {text}")
    return proof


def still_standing(proofs: Collection[Proof], view: RepoView) -> set[Proof]:
    """Returns the proofs whose code has not changed."""
    found = _files_with({proof.text for proof in proofs if proof.kind == "no_text"}, view)

    def stands(proof: Proof) -> bool:
        if proof.kind == "commit":
            return view.history.has_commit(proof.text)
        if proof.kind == "no_path":
            return not view.tree.exists(proof.path)
        if proof.path and proof.path not in view.tree.paths:
            return False
        return _listing(proof.path, view) == proof.basis if proof.kind == "path" else not found[proof.text, proof.path]

    standing = {proof for proof in proofs if proof.kind != "quote" and stands(proof)}
    by_file = defaultdict(list)
    for proof in (proof for proof in proofs if proof.kind == "quote"):
        by_file[proof.path].append(proof)
    for path, in_file in by_file.items():
        standing.update(_standing_quotes(in_file, path, view.tree.read(path)))
    return standing


def is_only_on_this_branch(proof: Proof, view: RepoView) -> bool:
    """Tells whether a proof that stands in the work tree fails on the default branch."""
    repo = view.history.repo
    return repo is not None and not any(_stands_in(proof, repo, tip) for tip in repo.default_tips)


def _stands_in(proof: Proof, repo: git.Repo, commit: str) -> bool:
    if proof.kind == "quote":
        return bool(quotes.locate(proof.text, evidence.file_text(repo.blobs.read(f"{commit}:{proof.path}")), True))
    if proof.kind == "commit":
        return not repo.text("rev-list", "-1", proof.text, f"^{commit}", "--")
    below = git.literal_paths([proof.path] if proof.path else [])
    if proof.kind == "no_text":
        search = ("grep", "-lzIwF", "--no-textconv", f"-e{proof.text}", commit, *below)
        return not any(map(is_code, repo.fields(*search, ok=(0, 1, 128))))
    return bool(repo.text("ls-tree", commit, *below)) == (proof.kind == "path")


def _in_project(path: str) -> str:
    place = join("", path)
    if place is None or not place.isprintable():
        raise DreamcheckError(f"{path} is outside the project")
    return place


def _listing(folder: str, view: RepoView) -> str:
    files = view.tree.paths.below(folder) if folder else view.tree.paths.files
    return digest(*sorted({file.removeprefix(f"{folder}/").partition("/")[0] for file in files}))


def _files_with(texts: Collection[str], view: RepoView) -> dict[tuple[str, str], list[str]]:
    """Returns the files of code that hold a text as whole words, by that text and each path that they are below."""
    found = defaultdict(list)
    for file, matches in view.code.files_with(texts):
        folders = [file.path]
        while folders[-1]:
            folders.append(posixpath.dirname(folders[-1]))
        for text in matches:
            for folder in folders:
                found[text, folder].append(file.path)
    return found


def _standing_quotes(proofs: list[Proof], path: str, content: bytes | None) -> Iterator[Proof]:
    whole, file = digest(content), None
    for proof in proofs:
        if proof.file != whole:
            text = evidence.file_text(content)
            file = file or SourceFile(path, text.encode())
            places = quotes.locate_all(proof.text, text, partly=True)[:_MAX_OCCURRENCES]
            if not any(_surroundings(file, *place) == proof.basis for place in places):
                continue
        yield proof


def _surroundings(file: SourceFile, first: int, last: int) -> str:
    """Returns a digest of the definition around some lines, or else of their neighbours. Formatting does not count."""
    lines = file.content.decode().split("\n")
    around = [item for item in file.outline if item.line <= first and last <= item.end_line]
    inner = min(around, key=lambda item: item.end_line - item.line, default=None)
    if inner and inner.end_line - inner.line < _MAX_DEFINITION_LINES:
        return digest(quotes.tokens("\n".join(lines[inner.line - 1 : inner.end_line])))
    for _ in range(_LINES_AROUND if inner else _LINES_AROUND_AT_TOP_LEVEL):  # A blank line ends the neighbourhood.
        first -= first > 1 and bool(lines[first - 2].strip())
        last += last < len(lines) and bool(lines[last].strip())
    return digest(quotes.tokens("\n".join(lines[first - 1 : last])))
