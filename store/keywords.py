"""The keyword index: which passages of a namespace have a term. Scoring happens elsewhere.

Large namespaces share one FTS5 table. Each term is stored there with its namespace's id, so a search reads no
other namespace's entries. Terms are bound as quoted strings, so no text is ever read as FTS5 syntax.

FTS5 is slow to write, and drops an erased term only when the whole table is rewritten. So terms are also
"staged" in plain rows, which a search scans. A small namespace's stay there, and erasing them costs nothing
for anyone else. A long record's are moved on in small transactions, so that other writers do not wait.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from library_of_context.core import fair_share
from library_of_context.text.terms import WILDCARD, terms

if TYPE_CHECKING:
    from library_of_context.store.connection import Connection, Store

SMALL_NAMESPACE_PASSAGES = 1_000
BATCH_PASSAGES = 400
MERGE_PAGES = 128
"""These two keep a transaction to some milliseconds."""

_STAGED = "FROM staged_keywords WHERE namespace = ?"


def of(text: str, heading: str | None) -> set[str]:
    """The terms under which a passage is indexed."""
    return terms(text) | terms(heading) if heading else terms(text)


def add(db: Connection, namespace: int, new: Mapping[int, str]) -> None:
    """Indexes a record's passages, which were just inserted. Each has its terms, separated by spaces."""
    staged, first_staged = db.execute(
        f"SELECT count(*), min(passage) FROM (SELECT passage {_STAGED} ORDER BY passage LIMIT ?)",
        (namespace, SMALL_NAMESPACE_PASSAGES),
    ).get
    first, merge_due = db.execute(
        "SELECT (SELECT min(id) FROM passages WHERE namespace = ?), keywords_merge_due FROM library",
        (namespace,),
    ).get
    is_small = first == (first_staged or min(new)) and staged + len(new) <= SMALL_NAMESPACE_PASSAGES
    if not (is_small or staged or merge_due or len(new) > BATCH_PASSAGES):
        for passage, spaced in new.items():
            _index(db, namespace, passage, spaced.split())
        return
    db.executemany(
        "INSERT INTO staged_keywords VALUES (?, ?, ' ' || ? || ' ')",
        ((passage, namespace, spaced) for passage, spaced in new.items()),
    )
    if not is_small:
        db.keywords_to_move[namespace] += len(new)


def replace(db: Connection, namespace: int, passage: int, passage_terms: Collection[str]) -> None:
    """Gives an older passage its terms anew."""
    spaced = " ".join(passage_terms)
    db.execute("UPDATE staged_keywords SET terms = ' ' || ? || ' ' WHERE passage = ?", (spaced, passage))
    if not db.changes():
        db.execute("DELETE FROM keywords WHERE rowid = ?", (passage,))
        _index(db, namespace, passage, passage_terms)


def delete_range(db: Connection, after: int, through: int) -> None:
    """Deletes the FTS5 table's entries for these passage ids, including any that no passage has."""
    db.execute("DELETE FROM keywords WHERE rowid > ? AND rowid <= ?", (after, through))


def move_staged(store: Store, namespace: int, added: int) -> None:
    """Moves a large namespace's staged terms to the FTS5 table: as many as were ``added``, and some more.

    What a killed process left is found by searches meanwhile, and later writes move it.
    """
    left = added + SMALL_NAMESPACE_PASSAGES
    while left > 0:
        fair_share.give_way()
        size = fair_share.batch_size(BATCH_PASSAGES)
        with store.writing() as db:
            if _merge_step(db):  # New entries would make the merge start again.
                return
            query = f"SELECT passage, terms {_STAGED} ORDER BY passage LIMIT ?"
            rows: list[Any] = db.execute(query, (namespace, size)).fetchall()
            for passage, spaced in rows:
                _index(db, namespace, passage, spaced.split())
            if rows:
                db.execute(f"DELETE {_STAGED} AND passage <= ?", (namespace, rows[-1][0]))
        left = left - size if len(rows) == size else 0


def erase(db: Connection, records: Collection[int]) -> None:
    """Call before deleting the records' passages. The terms may stay in the file until ``merge``."""
    db.execute(
        """
        DELETE FROM keywords WHERE rowid IN (
            SELECT id FROM passages WHERE record IN (SELECT value FROM json_each(?))
        )
        """,
        (json.dumps(list(records)),),
    )
    if db.changes():
        db.execute("UPDATE library SET keywords_merge_due = 1")


def merge(store: Store) -> None:
    """Rewrites the FTS5 table if it holds erased terms, in small transactions."""
    with store.reading() as db:
        is_due = _merge_is_due(db)
    while is_due:
        fair_share.give_way()
        with store.writing() as db:
            is_due = _merge_step(db)


def merge_at_once(db: Connection) -> None:
    """Like ``merge``, for a file that nobody else is using."""
    while _merge_step(db):
        pass


def clear(db: Connection) -> None:
    """Empties the FTS5 table without reading it, so this also works when it is damaged."""
    db.execute("INSERT INTO keywords (keywords) VALUES ('delete-all')")


def postings(db: Connection, namespace: int, term: str) -> str:
    """The ids of the passages with this term, ascending, as one comma-separated string for speed."""
    indexed, staged = db.execute(
        f"""
        SELECT (SELECT group_concat(rowid) FROM keywords WHERE keywords MATCH ?),
               (SELECT group_concat(passage) FROM (SELECT passage {_STAGED} AND instr(terms, ?) ORDER BY 1))
        """,
        (_match(namespace, term), namespace, _spaced(term)),
    ).get
    if indexed and staged:
        return ",".join(sorted(f"{indexed},{staged}".split(","), key=int))
    return str(indexed or staged or "")


def some(db: Connection, namespace: int, term: str, limit: int) -> list[int]:
    """The ids of any ``limit`` passages with this term, newest first. It reads less than ``newest``."""
    rows = db.execute(
        f"""
        SELECT rowid FROM keywords WHERE keywords MATCH ?
        UNION ALL SELECT passage {_STAGED} AND instr(terms, ?) LIMIT ?
        """,
        (_match(namespace, term), namespace, _spaced(term), limit),
    )
    return sorted([passage for (passage,) in rows], reverse=True)


def newest(db: Connection, namespace: int, term: str, limit: int) -> list[int]:
    """The ids of the last passages with this term."""
    return newest_with_all(db, namespace, [term], limit)


def newest_with_all(db: Connection, namespace: int, wanted: Sequence[str], limit: int) -> list[int]:
    found: str = db.execute(
        f"""
        SELECT json_group_array(id) FROM (
            SELECT * FROM (SELECT rowid AS id FROM keywords WHERE keywords MATCH ? ORDER BY 1 DESC LIMIT ?)
            UNION ALL
            SELECT passage {_STAGED} {"AND instr(terms, ?) " * len(wanted)}
            ORDER BY 1 DESC LIMIT ?
        )
        """,
        (
            " ".join(_match(namespace, term) for term in wanted),
            limit,
            namespace,
            *map(_spaced, wanted),
            limit,
        ),
    ).get
    passages: list[int] = json.loads(found)
    return passages


def _index(db: Connection, namespace: int, passage: int, passage_terms: Collection[str]) -> None:
    prefix = f" {namespace}_"
    joined = prefix + prefix.join(passage_terms) if passage_terms else ""
    db.execute("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", (passage, joined))


def _match(namespace: int, term: str) -> str:
    return f'"{namespace}_{term.removesuffix(WILDCARD)}"' + "*" * term.endswith(WILDCARD)


def _spaced(term: str) -> str:
    return f" {term.removesuffix(WILDCARD)}" if term.endswith(WILDCARD) else f" {term} "


def _merge_is_due(db: Connection) -> bool:
    return bool(db.execute("SELECT keywords_merge_due FROM library").get)


def _merge_step(db: Connection) -> bool:
    """Whether there was anything to do. FTS5 says so only through the count of changes."""
    if not _merge_is_due(db):
        return False
    before = db.total_changes()
    db.execute(
        "INSERT INTO keywords (keywords, rank) VALUES ('merge', ?)", (-fair_share.batch_size(MERGE_PAGES),)
    )
    if db.total_changes() - before > 1:
        return True
    db.execute("UPDATE library SET keywords_merge_due = 0")
    return False
