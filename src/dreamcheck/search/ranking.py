"""Ranking turns and facts by words. An answer seldom repeats the question, so a turn borrows from those near it."""

import heapq
import math
import sqlite3
from collections import defaultdict
from contextlib import closing
from typing import NamedTuple

from dreamcheck.db.database import Database
from dreamcheck.similarity import tokens

_SEEDS = 200  # The best turns by their own words. Only these and their neighbours are ranked.
_NEAR = {-2: 0.45, -1: 0.7, 1: 0.5, 2: 0.35}  # What a word counts for in the turn that many places away.
_SESSION = 0.3  # And anywhere in the session.
_SLIGHT = 10  # A turn of this many words counts half. BM25 alone favours "yes, fix the login".
_FACT = 1.5  # A fact has no neighbours to borrow from, and somebody chose to keep it.


class Scores(NamedTuple):
    turns: dict[int, float]  # By sequence number.
    facts: dict[int, float]  # By place in the list.


def _strengths(table: sqlite3.Connection, size: int, term: str, project: int | None) -> dict[int, float]:
    """BM25 for one term, without FTS5's weight for rarity: that is nil in a small table, and differs between two."""
    where, match = "FROM words WHERE words MATCH ?", (tokens.quoted(term),)
    having = min(size, table.execute(f"SELECT count(*) {where}", match).fetchall()[0][0])
    rarity = max(1e-6, math.log((size - having + 0.5) / (having + 0.5)))
    if project is not None:
        where += f" AND rowid BETWEEN {project * tokens.SPAN} AND {(project + 1) * tokens.SPAN - 1}"
    return {
        id: -score / rarity for id, score in table.execute(f"SELECT rowid % {tokens.SPAN}, bm25(words) {where}", match)
    }


def _fact_strengths(texts: list[str], terms: list[str]) -> list[dict[int, float]]:
    with closing(sqlite3.connect(":memory:")) as table:
        table.execute(tokens.TABLE)
        rows = ((number, " ".join(tokens.split(text))) for number, text in enumerate(texts))
        table.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)
        return [_strengths(table, len(texts), term, None) for term in terms]


def _summed(weights: list[float], strengths: list[dict[int, float]]) -> dict[int, float]:
    total = defaultdict[int, float](float)
    for weight, found in zip(weights, strengths, strict=True):
        for id, strength in found.items():
            total[id] += weight * strength
    return total


def _surroundings(db: Database, seq: int) -> tuple[str, dict[int, int]]:
    """A turn's session, and the turns around it by their distance."""
    sql = """SELECT other.session, other.seq FROM turns AS turn JOIN turns AS other USING (project, session)
             WHERE turn.seq = :seq AND other.seq {} ORDER BY other.seq {} LIMIT {}"""
    before = db.run(sql.format("<= :seq", "DESC", 1 - min(_NEAR)), seq=seq).fetchall()
    after = db.run(sql.format("> :seq", "ASC", max(_NEAR)), seq=seq).fetchall()
    near = {distance: other for distance, (_, other) in enumerate([*reversed(before), *after], 1 - len(before))}
    return before[0][0] if before else "", near


def _in_context(
    index: sqlite3.Connection, db: Database, weights: list[float], strengths: list[dict[int, float]], limit: int
) -> dict[int, float]:
    own = _summed(weights, strengths)
    seeds = heapq.nlargest(max(_SEEDS, limit), own, key=lambda seq: (own[seq], seq))
    places = {seq: _surroundings(db, seq) for seq in seeds}
    neighbours = {seq for _, near in places.values() for seq in near.values()} - places.keys()
    places |= {seq: _surroundings(db, seq) for seq in neighbours}
    involved = ",".join({str(seq) for _, near in places.values() for seq in near.values()})
    sizes = index.execute(f"SELECT seq, size FROM turns WHERE seq IN ({involved})")
    substance = defaultdict(float, {seq: size / (size + _SLIGHT) for seq, size in sizes})
    scores = defaultdict[int, float](float)
    for weight, found in zip(weights, strengths, strict=True):
        held = {seq: found[seq] * share for seq, share in substance.items() if seq in found}
        in_session = defaultdict[str, float](float)
        for seq, (session, _) in places.items():
            in_session[session] = max(in_session[session], held.get(seq, 0))
        for seq, (session, near) in places.items():
            borrowed = max((held.get(near[d], 0) * share for d, share in _NEAR.items() if d in near), default=0)
            credit = math.sqrt(substance[seq])  # An "ok" gains little from what is said around it.
            scores[seq] += weight * (max(held.get(seq, 0), credit * borrowed) + credit * _SESSION * in_session[session])
    return {seq: score for seq, score in scores.items() if score > 0}


def by_words(
    index: sqlite3.Connection, db: Database, project: int | None, terms: list[str], facts: list[str], limit: int
) -> Scores:
    """For one project's turns, or with None for all."""
    with index:
        index.execute("BEGIN")  # The counts must be those of the rows, whatever another process adds.
        sizes = dict(index.execute("SELECT id, turns FROM projects").fetchall())
        in_turns = [_strengths(index, sum(sizes.values()), term, project) for term in terms]
    in_facts = _fact_strengths(facts, terms)
    total = len(facts) + (sum(sizes.values()) if project is None else sizes.get(project, 0))
    having = [len(turns) + len(held) for turns, held in zip(in_turns, in_facts, strict=True)]
    weights = [math.log((total + 1) / (number + 0.5)) for number in having]
    return Scores(
        _in_context(index, db, weights, in_turns, limit), _summed([_FACT * weight for weight in weights], in_facts)
    )
