"""The keyword index: which passages of a namespace have a term. Scoring happens elsewhere.

Each term is stored with its namespace's id, so a search reads no other namespace's entries. Terms are
bound as quoted strings, so no text is ever read as FTS5 syntax.
"""

import json
from collections.abc import Collection

from library_of_context.store.connection import Connection
from library_of_context.text.terms import WILDCARD, terms


def of(text: str, heading: str | None) -> set[str]:
    """The terms under which a passage is indexed."""
    return terms(text) | terms(heading) if heading else terms(text)


def insert(db: Connection, namespace: int, passage: int, passage_terms: Collection[str]) -> None:
    prefix = f" {namespace}_"
    joined = prefix + prefix.join(passage_terms) if passage_terms else ""
    db.execute("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", (passage, joined))


def clear(db: Connection) -> None:
    """Empties the index without reading it, so this also works when it is damaged."""
    db.execute("INSERT INTO keywords (keywords) VALUES ('delete-all')")


def postings(db: Connection, namespace: int, term: str) -> str:
    """The ids of the passages with this term, ascending, as one comma-separated string for speed."""
    query = f'"{namespace}_{term.removesuffix(WILDCARD)}"' + "*" * term.endswith(WILDCARD)
    found: str | None = db.execute(
        "SELECT group_concat(rowid) FROM keywords WHERE keywords MATCH ?", (query,)
    ).get
    return found or ""


def newest(db: Connection, namespace: int, term: str, limit: int) -> list[int]:
    """The ids of the last passages with this term."""
    found: str | None = db.execute(
        """
        SELECT json_group_array(rowid)
        FROM (SELECT rowid FROM keywords WHERE keywords MATCH ? ORDER BY rowid DESC LIMIT ?)
        """,
        (f'"{namespace}_{term}"', limit),
    ).get
    passages: list[int] = json.loads(found or "[]")
    return passages
