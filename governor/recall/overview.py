"""Recall for a question about the past itself, such as "What did we talk about last time?".

Such a question has no word in common with its answer. So turns are chosen by when and by whom they were said.
"""

from collections.abc import Collection, Sequence

import numpy as np

from library_of_context.governor.recall import rank
from library_of_context.governor.recall.arrays import NONE, Array
from library_of_context.governor.recall.candidates import CandidateSearch
from library_of_context.governor.recall.namespace_index import SESSION_GAP_MICROS, Catalog
from library_of_context.governor.recall.query import SIGNALS, Question
from library_of_context.governor.recall.scores import Scored
from library_of_context.text import passages

SESSIONS = 3
"""How many sessions answer a question that names no time."""
MEANT = 4.0  # For being from the time, or by the speaker, that the question asks about.
EARLIER_SESSION = -1.5
REPLY = -1.5  # What the user said shows the subjects in fewer tokens.
OLDEST = -1.0  # For the oldest statement about the user, and less for newer ones.
ABOUT_SELF = 2.0


def overview(searches: Sequence[CandidateSearch], question: Question, own_threads: Collection[int]) -> Scored:
    """The passages that sum up what the question asks about."""
    found = []
    for search in searches:
        catalog = search.index.catalog
        turns = search.visible & (catalog.thread.values > 0)
        if question.about == "asker":
            rows, scores = _about_the_user(catalog, turns)
        else:
            rows, scores = _conversations(catalog, turns, question, own_threads)
        scores += rank.ONE_OF_MANY * np.log(np.minimum(catalog.siblings.values[rows], rank.MOST_SIBLINGS))
        found.append((catalog.passage.values[rows], scores, catalog.size.values[rows]))
    ids, scores, sizes = map(np.concatenate, zip(*found, strict=True))
    signals, every = np.zeros((len(SIGNALS), len(ids))), np.ones(len(ids), bool)
    signals[SIGNALS.index("speaker" if question.about == "asker" else "time")] = MEANT
    signals[SIGNALS.index("substance")] = scores
    return Scored(ids, sizes, signals, scores + MEANT, np.ones(len(ids)), ~every, every, every)


def _about_the_user(catalog: Catalog, turns: Array) -> tuple[Array, Array]:
    rows = np.flatnonzero(turns & catalog.by_user.values)
    traits = catalog.traits.values[rows]
    scores = (
        rank.of_traits(traits) + ABOUT_SELF * (traits & passages.FIRST_HAND > 0) + _opening(catalog, rows)
    )
    return rows, scores + np.linspace(OLDEST, 0, len(rows))


def _conversations(
    catalog: Catalog, turns: Array, question: Question, own_threads: Collection[int]
) -> tuple[Array, Array]:
    """The user's turns in the sessions that are meant, the replies to them, and how each session ended."""
    at, session = catalog.at.values, catalog.session.values
    rows = np.flatnonzero(turns)
    if question.periods:
        rows = rows[rank.timeliness(at[rows], np.array(question.periods)) == 1]
        age = np.zeros(len(rows))
    else:
        if question.about == "last time":
            going_on = np.isin(catalog.thread.values[rows], list(own_threads))
            going_on &= at[rows] > question.now_micros - SESSION_GAP_MICROS
            earlier = rows[~np.isin(session[rows], session[rows[going_on]])]
            rows = earlier if len(earlier) else rows
        newest_first = session[rows[np.argsort(at[rows], kind="stable")[::-1]]]
        _, firsts = np.unique(newest_first, return_index=True)
        meant = newest_first[np.sort(firsts)[: 1 if question.about == "last time" else SESSIONS]]
        rows = rows[np.isin(session[rows], meant)]
        age = (session[rows, None] == meant) @ np.arange(len(meant))
    by_user, before, after = catalog.by_user.values, catalog.before.values[rows], catalog.after.values[rows]
    wanted = by_user[rows] | (by_user[before] & (before != NONE)) | (after == NONE)
    rows, age = rows[wanted], age[wanted]
    scores = rank.of_traits(catalog.traits.values[rows]) + _opening(catalog, rows)
    return rows, scores + REPLY * ~by_user[rows] + EARLIER_SESSION * age


def _opening(catalog: Catalog, rows: Array) -> Array:
    opening: Array = rank.OPENING / (1 + catalog.place.values[rows])
    return opening
