"""Checks that cited evidence is real."""

import re

from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries, timeline
from dreamcheck.history.sentences import own_sentences
from dreamcheck.notes.fact import Evidence, EvidenceKind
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
    if cited.kind != "file":
        return _verify_agent_quote(workspace, cited)
    if cited.quote:
        return evidence.cite_quote(cited.path, cited.quote, workspace.verifier.view.tree)
    return evidence.cite_lines(cited.path, cited.lines, workspace.verifier.view.tree)


def _verify_user_quote(workspace: Workspace, cited: Evidence) -> Evidence:
    turn = queries.human_turn(workspace.db, timeline.find(workspace.db, cited.turn)[0].turn)
    if turn is None:
        raise DreamcheckError(f"no turn {cited.turn} by the user is in this project's history")
    sentences = [_normalized(sentence) for sentence in own_sentences(turn.text)]
    quote = _normalized(cited.quote).removesuffix("…")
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


def _verify_agent_quote(workspace: Workspace, cited: Evidence) -> Evidence:
    """Checks a quote of a tool call or of an agent's words. History, and not the model, says which of those it is.

    A quote may span a command and its output, so each line is looked up, and only those that are there are kept.
    """
    parts = [_normalized(part).removeprefix("$ ") for part in re.split(r"[\n…]", cited.quote) if part.strip()]
    for entry in timeline.find(workspace.db, cited.turn):
        source = _plain(_normalized(entry.citable))
        found = [part for part in parts if _plain(part) and _plain(part) in source]
        if found and entry.speaker != "user":
            outcome: EvidenceKind = "error" if entry.failed or entry.rejected else "call"
            kind = outcome if entry.speaker == "tool" else "agent"
            return Evidence(kind=kind, session=entry.session, turn=entry.turn, at=entry.at, quote=" … ".join(found))
    raise DreamcheckError(f"no call, output or words of the agent's in turn {cited.turn} hold the quote")


def _plain(text: str) -> str:
    """Returns a text without the marks of emphasis and code, which a model tends to leave out of a quote."""
    return text.replace("**", "").replace("`", "")
