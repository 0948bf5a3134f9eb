"""Scores turns and facts for a query. An answer seldom repeats its question, so a turn borrows from its neighbours."""

import heapq
import math
import sqlite3
from collections import defaultdict
from contextlib import closing
from typing import NamedTuple

from dreamcheck.db.database import Database, among
from dreamcheck.similarity import tokens

_SEEDS = 200  # The best turns by their own words. Only these and their neighbours are ranked.
_NEAR = {-2: 0.45, -1: 0.7, 1: 0.5, 2: 0.35}  # What a word counts for in the turn that many places away.
_SESSION_WEIGHT = 0.3  # What a word counts for anywhere else in the session.
_SHORT_TURN_WORDS = 10  # A turn of this many words counts half. BM25 alone favours "yes, fix the login".
_FACT_WEIGHT = 1.5  # A fact has no neighbours to borrow from, and somebody chose to keep it.
_MEANING_WEIGHT = 0.3  # Words rank better than a small model does, and an equal weight makes the result worse.
_MIN_COSINE = 0.3  # A text with no word of the query needs this much.


class Scores(NamedTuple):
    turns: dict[int, float]  # By sequence number.
    facts: dict[int, float]  # By place in the list.


def _strengths(table: sqlite3.Connection, size: int, term: str, projects: list[int]) -> dict[int, float]:
    """Returns BM25 for one term without FTS5's rarity weight, which is zero in a small table and varies by table."""
    where, match = "FROM words WHERE words MATCH ?", (tokens.quoted(term),)
    matching = min(size, table.execute(f"SELECT count(*) {where}", match).fetchall()[0][0])
    rarity = max(1e-6, math.log((size - matching + 0.5) / (matching + 0.5)))
    where += f" AND rowid BETWEEN {min(projects) * tokens.SPAN} AND {(max(projects) + 1) * tokens.SPAN - 1}"
    where += f" AND rowid / {tokens.SPAN} {among(projects)}"
    rows = table.execute(f"SELECT rowid % {tokens.SPAN}, bm25(words) {where}", match)
    return {id: -score / rarity for id, score in rows}


def _fact_strengths(texts: list[str], terms: list[str]) -> list[dict[int, float]]:
    with closing(sqlite3.connect(":memory:")) as table:
        table.execute(tokens.TABLE)
        rows = ((number, " ".join(tokens.split(text))) for number, text in enumerate(texts))
        table.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)
        return [_strengths(table, len(texts), term, [0]) for term in terms]


def _summed(weights: list[float], strengths: list[dict[int, float]]) -> dict[int, float]:
    total = defaultdict[int, float](float)
    for weight, matches in zip(weights, strengths, strict=True):
        for id, strength in matches.items():
            total[id] += weight * strength
    return total


def _surroundings(db: Database, seq: int) -> tuple[str, dict[int, int]]:
    """Returns a turn's session, and the turns around it by their distance."""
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
    substance = defaultdict(float, {seq: size / (size + _SHORT_TURN_WORDS) for seq, size in sizes})
    scores = defaultdict[int, float](float)
    for weight, matches in zip(weights, strengths, strict=True):
        weighted = {seq: matches[seq] * share for seq, share in substance.items() if seq in matches}
        in_session = defaultdict[str, float](float)
        for seq, (session, _) in places.items():
            in_session[session] = max(in_session[session], weighted.get(seq, 0))
        for seq, (session, near) in places.items():
            borrowed = max((weighted.get(near[d], 0) * share for d, share in _NEAR.items() if d in near), default=0)
            credit = math.sqrt(substance[seq])  # An "ok" gains little from what is said around it.
            nearby = max(weighted.get(seq, 0), credit * borrowed)
            scores[seq] += weight * (nearby + credit * _SESSION_WEIGHT * in_session[session])
    return {seq: score for seq, score in scores.items() if score > 0}


def by_words(
    index: sqlite3.Connection, db: Database, projects: list[int], terms: list[str], facts: list[str], limit: int
) -> Scores:
    """Scores the facts and some projects' turns by the query's words."""
    with index:
        index.execute("BEGIN")  # The counts must be those of the rows, whatever another process adds.
        sizes = dict(index.execute("SELECT id, turns FROM projects").fetchall())
        in_turns = [_strengths(index, sum(sizes.values()), term, projects) for term in terms]
    in_facts = _fact_strengths(facts, terms)
    total = len(facts) + sum(sizes.get(project, 0) for project in projects)
    matching = [len(turns) + len(hits) for turns, hits in zip(in_turns, in_facts, strict=True)]
    weights = [math.log((total + 1) / (number + 0.5)) for number in matching]
    fact_scores = _summed([_FACT_WEIGHT * weight for weight in weights], in_facts)
    return Scores(_in_context(index, db, weights, in_turns, limit), fact_scores)


def with_meaning(word_scores: Scores, cosines: Scores) -> Scores:
    """Mixes cosines into the scores by words. A text that is not embedded yet is ranked by its words alone."""
    best = max((score for scores in word_scores for score in scores.values()), default=1)
    nearest = max([_MIN_COSINE, *(cosine for by_id in cosines for cosine in by_id.values())])
    mixed = Scores({}, {})
    for result, scores, by_id in zip(mixed, word_scores, cosines, strict=True):
        for id in scores.keys() | {id for id, cosine in by_id.items() if cosine >= _MIN_COSINE}:
            words = scores.get(id, 0) / best
            meaning = max(0, by_id[id]) / nearest if id in by_id else words
            result[id] = (1 - _MEANING_WEIGHT) * words + _MEANING_WEIGHT * meaning
    return mixed
