"""Checking that cited evidence is real. What comes back is rebuilt from the source, not the citation."""

from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries
from dreamcheck.history.filters import own_sentences
from dreamcheck.notes.fact import Evidence
from dreamcheck.redact import join_lines, redact
from dreamcheck.verify.rules import evidence
from dreamcheck.workspace import Workspace


def _plain(text: str) -> str:
    return join_lines(redact(text))


def verify_citation(workspace: Workspace, cited: Evidence) -> Evidence:
    """Raises DreamcheckError, saying why, for a citation that does not hold."""
    return {"user": _user, "file": _file, "commit": _commit, "error": _error}[cited.kind](workspace, cited)


def _user(workspace: Workspace, cited: Evidence) -> Evidence:
    turn = queries.human_turn(workspace.db, cited.turn)
    if turn is None:
        raise DreamcheckError(f"no turn {cited.turn} by the user is in this project's history")
    sentences = [_plain(sentence) for sentence in own_sentences(turn.text)]
    quote = _plain(cited.quote)
    start = " ".join(sentences).find(quote) if quote else -1
    if start < 0:
        raise DreamcheckError(f"the user's own words in turn {cited.turn} do not hold the quote")
    # Widened to whole sentences, so that "push to main" cannot be lifted out of "never push to main".
    whole, position = [], 0
    for sentence in sentences:
        if position < start + len(quote) and position + len(sentence) > start:
            whole.append(sentence)
        position += len(sentence) + 1
    return Evidence(kind="user", session=turn.session, turn=turn.uuid, at=turn.at, quote=" ".join(whole))


def _file(workspace: Workspace, cited: Evidence) -> Evidence:
    tree = workspace.verifier.view.tree
    return (
        evidence.confirm(cited.path, cited.quote, tree) if cited.quote else evidence.take(cited.path, cited.lines, tree)
    )


def _commit(workspace: Workspace, cited: Evidence) -> Evidence:
    repo = workspace.project.repo
    sha = repo.resolve(cited.commit) if repo else None
    if repo is None or sha is None:
        raise DreamcheckError(f"there is no commit {cited.commit} in this repository")
    commit = repo.commit(sha)
    if _plain(cited.quote) not in _plain(commit.message):
        raise DreamcheckError(f"the message of commit {sha[:7]} does not hold the quote")
    return Evidence(kind="commit", commit=sha, quote=_plain(cited.quote) or commit.subject)


def _error(workspace: Workspace, cited: Evidence) -> Evidence:
    call = queries.call(workspace.db, cited.turn)
    if call is None or call.error is None:
        raise DreamcheckError(f"no failed call {cited.turn} is in this project's history")
    quote = _plain(cited.quote)
    if not quote or not any(quote in _plain(text) for text in (call.input, call.error)):
        raise DreamcheckError(f"neither the command nor the output of call {cited.turn} holds the quote")
    return Evidence(kind="error", session=call.session, turn=call.uuid, at=call.at, quote=quote)
