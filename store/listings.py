"""Listing current records by label, kind and time. Scope and filters apply before any limit.

When some condition leaves few records, a listing starts from those and sorts them. Otherwise it walks the
index by time until the page is full. SQLite cannot make that choice: it does not know how rare a label is.
"""

import heapq
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from library_of_context.core.records import KINDS, UNLISTED, Kind, LabelCount
from library_of_context.store.connection import Connection
from library_of_context.store.parts import FILE_OF, PART_NUMBER
from library_of_context.store.scope import VISIBLE, Scope
from library_of_context.store.sharing import REPEATED

FEW_RECORDS = 10_000

_END_OF_TIME = 2**63 - 1
_WANTED = f"""
    r.state = 'current' AND r.at >= :since AND r.at < :until
    AND r.kind IN (SELECT value FROM json_each(:kinds))
    AND {VISIBLE} AND NOT {REPEATED}
"""
_WITH_ANY = "SELECT DISTINCT record FROM labels WHERE label IN (SELECT value FROM json_each(:any_of))"
# A superset of what VISIBLE admits, found without scanning other threads' private events.
_WITHIN_REACH = """
    WITH open AS (
        SELECT id FROM threads
        WHERE namespace IN (SELECT value FROM json_each(:namespaces))
        AND (shared OR id IN (SELECT CAST(key AS INTEGER) FROM json_each(:lineage)))
    )
    SELECT seq AS record FROM records INDEXED BY records_by_kind
    WHERE namespace IN (SELECT value FROM json_each(:namespaces))
    AND kind IN (SELECT value FROM json_each(:kinds)) AND thread IS NULL AND state = 'current'
    UNION ALL
    SELECT seq FROM open CROSS JOIN records ON thread = open.id
    WHERE position NOT NULL AND 'event' IN (SELECT value FROM json_each(:kinds))
    UNION ALL
    SELECT seq FROM open CROSS JOIN records ON thread = open.id
    WHERE kind = 'protection' AND state = 'current'
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    all_of: Sequence[str] = ()
    any_of: Sequence[str] = ()
    since_micros: int | None = None
    until_micros: int | None = None
    kinds: Sequence[Kind] = ()
    """Empty means every kind except folders, files and marks."""

    @property
    def bindings(self) -> dict[str, Any]:
        return {
            **{f"label_{n}": label for n, label in enumerate(self.all_of)},
            "any_of": json.dumps(self.any_of),
            "since": -_END_OF_TIME if self.since_micros is None else self.since_micros,
            "until": _END_OF_TIME if self.until_micros is None else self.until_micros,
            "kinds": json.dumps(self.kinds or [kind for kind in KINDS if kind not in UNLISTED]),
        }


def page(
    db: Connection, scope: Scope, selection: Selection, limit: int, offset: int = 0, *, newest_first: bool
) -> list[str]:
    """Ids in order of time. A file's parts share a time, and are in their own order either way."""
    bindings = {**scope.bindings, **selection.bindings, "count": offset + limit}
    labelled = [f"SELECT record FROM labels WHERE label = :label_{n}" for n in range(len(selection.all_of))]
    conditions = [_WANTED, *(f"EXISTS ({query} AND record = r.seq)" for query in labelled)]
    if selection.any_of:
        labelled.append(_WITH_ANY)
        conditions.append(f"EXISTS ({_WITH_ANY} AND record = r.seq)")
    own = "-r.seq" if newest_first else "r.seq"
    tie = f"ifnull(iif(r.kind = 'part', {FILE_OF}, NULL), {own}) AS place"
    tie += f", ifnull(iif(r.kind = 'part', {PART_NUMBER}, NULL), -1) AS number, r.seq"
    rank, direction = ("-r.at", "DESC") if newest_first else ("r.at", "ASC")

    def query(source: str, *more: str) -> str:
        return f"""
            SELECT {rank}, {tie}, r.id FROM {source} WHERE {" AND ".join([*more, *conditions])}
            ORDER BY r.at {direction}, place, number, r.seq LIMIT :count
        """

    runs: list[Any]
    if few := _fewest(db, [*labelled, _WITHIN_REACH], bindings):
        runs = [db.execute(query(_records_of(few)), bindings).fetchall()]
    else:
        # The index is in order of time only within a namespace.
        walk = query("records r INDEXED BY records_by_time", "r.namespace = :namespace")
        runs = [db.execute(walk, {**bindings, "namespace": one}).fetchall() for one in scope.namespaces]
    return [row[-1] for row in islice(heapq.merge(*runs), offset, offset + limit)]


def label_counts(
    db: Connection, scope: Scope, selection: Selection, prefix: str, limit: int, offset: int
) -> list[LabelCount]:
    """Labels with their counts, in code point order. Only the selection's kinds and times apply."""
    bindings = {**scope.bindings, **selection.bindings, "prefix": prefix, "limit": limit, "offset": offset}
    if few := _fewest(db, [_WITHIN_REACH], bindings):
        source = f"{_records_of(few)} CROSS JOIN labels l ON l.record = r.seq"
    else:
        source = "labels l CROSS JOIN records r ON r.seq = l.record"
    # No UTF-8 has the byte FF, so every label with the prefix sorts before the prefix and that byte.
    rows = db.execute(
        f"""
        SELECT l.label, count(*) FROM {source}
        WHERE l.label >= :prefix AND l.label < :prefix || x'ff' AND {_WANTED}
        GROUP BY l.label ORDER BY l.label LIMIT :limit OFFSET :offset
        """,
        bindings,
    )
    return [LabelCount(label=label, count=count) for label, count in rows]


def _fewest(db: Connection, queries: Sequence[str], bindings: dict[str, Any]) -> str | None:
    """The query with the fewest rows, or ``None`` if all have many. Counting stops at the best so far."""
    best, fewest = None, FEW_RECORDS
    for query in queries:
        count = db.execute(f"SELECT count(*) FROM ({query} LIMIT :most)", {**bindings, "most": fewest}).get
        if count < fewest:
            best, fewest = query, count
    return best


def _records_of(query: str) -> str:
    return f"({query}) few CROSS JOIN records r ON r.seq = few.record"
