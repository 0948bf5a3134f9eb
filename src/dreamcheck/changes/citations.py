"""Checks that cited evidence is real."""

from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries
from dreamcheck.history.sentences import own_sentences
from dreamcheck.notes.fact import Evidence
from dreamcheck.redact import join_lines, redact
from dreamcheck.verify.rules import evidence
from dreamcheck.workspace import Workspace


def _normalized(text: str) -> str:
    return join_lines(redact(text))


def verify_citation(workspace: Workspace, cited: Evidence) -> Evidence:
    """Returns the evidence rebuilt from its source, or raises DreamcheckError if the source does not support it."""
    if cited.kind == "user":
        return _verify_user_quote(workspace, cited)
    if cited.kind == "commit":
        return _verify_commit(workspace, cited)
    if cited.kind == "error":
        return _verify_failed_call(workspace, cited)
    if cited.quote:
        return evidence.cite_quote(cited.path, cited.quote, workspace.verifier.view.tree)
    return evidence.cite_lines(cited.path, cited.lines, workspace.verifier.view.tree)


def _verify_user_quote(workspace: Workspace, cited: Evidence) -> Evidence:
    turn = queries.human_turn(workspace.db, cited.turn)
    if turn is None:
        raise DreamcheckError(f"no turn {cited.turn} by the user is in this project's history")
    sentences = [_normalized(sentence) for sentence in own_sentences(turn.text)]
    quote = _normalized(cited.quote)
    start = " ".join(sentences).find(quote) if quote else -1
    if start < 0:
        raise DreamcheckError(f"the user's own words in turn {cited.turn} do not hold the quote")
    # The quote is widened to whole sentences, so that "push to main" cannot be lifted out of "never push to main".
    whole, position = [], 0
    for sentence in sentences:
        if position < start + len(quote) and position + len(sentence) > start:
            whole.append(sentence)
        position += len(sentence) + 1
    return Evidence(kind="user", session=turn.session, turn=turn.uuid, at=turn.at, quote=" ".join(whole))


def _verify_commit(workspace: Workspace, cited: Evidence) -> Evidence:
    repo = workspace.project.repo
    sha = repo.resolve(cited.commit) if repo else None
    if repo is None or sha is None:
        raise DreamcheckError(f"there is no commit {cited.commit} in this repository")
    commit = repo.commit(sha)
    if _normalized(cited.quote) not in _normalized(commit.message):
        raise DreamcheckError(f"the message of commit {sha[:7]} does not hold the quote")
    return Evidence(kind="commit", commit=sha, quote=_normalized(cited.quote) or commit.subject)


def _verify_failed_call(workspace: Workspace, cited: Evidence) -> Evidence:
    call = queries.call_by_uuid(workspace.db, cited.turn)
    if call is None or call.error is None:
        raise DreamcheckError(f"no failed call {cited.turn} is in this project's history")
    quote = _normalized(cited.quote)
    if not quote or not any(quote in _normalized(text) for text in (call.input, call.error)):
        raise DreamcheckError(f"neither the command nor the output of call {cited.turn} holds the quote")
    return Evidence(kind="error", session=call.session, turn=call.uuid, at=call.at, quote=quote)
