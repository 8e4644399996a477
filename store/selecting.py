"""Finding what an erasure takes. Records are named by ``seq``, and nothing here writes."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from library_of_context.store import notes
from library_of_context.store.connection import Connection
from library_of_context.store.folders import PART_OF
from library_of_context.store.scope import VISIBLE, Scope

_GIVEN = "(SELECT value FROM json_each(:given))"


def by_id(db: Connection, namespace: int, scope: Scope, ids: Collection[str]) -> dict[str, int]:
    """Only the namespace's own. A tombstone needs no thread, so that an erasure can be repeated."""
    rows = db.execute(
        f"""
        SELECT r.id, r.seq FROM json_each(:given) CROSS JOIN records r ON r.id = json_each.value
        WHERE r.namespace = :namespace AND (r.state = 'erased' OR {VISIBLE})
        """,
        {"given": json.dumps(list(ids)), "namespace": namespace, **scope.bindings},
    )
    return dict(rows)


def unerased(db: Connection, ids: Collection[str]) -> dict[str, int]:
    """Those of these records that still have their text, in any namespace."""
    query = f"SELECT id, seq FROM records WHERE id IN {_GIVEN} AND state != 'erased' ORDER BY seq"
    return dict(db.execute(query, {"given": json.dumps(list(ids))}))


def in_namespace(db: Connection, namespace: int) -> set[int]:
    return _column(db.execute("SELECT seq FROM records WHERE namespace = ?", (namespace,)))


def in_threads(db: Connection, threads: Collection[int]) -> set[int]:
    """Their own events and protections, and not what they see of their ancestors."""
    query = f"SELECT seq FROM records WHERE thread IN {_GIVEN}"
    return _column(db.execute(query, {"given": json.dumps(list(threads))}))


def at_or_under(db: Connection, namespace: int, key: str) -> set[int]:
    """Files and folders. Keys are ASCII, so every one with a prefix sorts before the prefix and DEL."""
    rows = db.execute(
        """
        SELECT seq FROM records
        WHERE namespace = :namespace AND thread IS NULL AND kind IN ('file', 'folder')
        AND key >= :key AND key < :prefix || char(127) AND (key = :key OR key > :prefix)
        """,
        {"namespace": namespace, "key": key, "prefix": key.removesuffix("/") + "/"},
    )
    return _column(rows)


def older(db: Connection, namespace: int, micros: int, thread: int | None) -> set[int]:
    """A folder is left out while it has a later file, which would go with it."""
    rows = db.execute(
        f"""
        SELECT seq FROM records r
        WHERE namespace = :namespace AND at < :at AND (:thread IS NULL OR thread = :thread)
        AND NOT (kind = 'folder' AND EXISTS (
            SELECT 1 FROM links JOIN records file ON file.seq = source
            WHERE target = r.seq AND relation = '{PART_OF}' AND file.at >= :at
        ))
        """,
        {"namespace": namespace, "at": micros, "thread": thread},
    )
    return _column(rows)


def threads_ended(db: Connection, namespace: int, micros: int) -> set[int]:
    """Those with events of their own, and nothing from this time on."""
    rows = db.execute(
        """
        SELECT thread FROM records WHERE namespace = ? AND thread IS NOT NULL
        GROUP BY thread HAVING count(position) AND max(at) < ?
        """,
        (namespace, micros),
    )
    return _column(rows)


def with_dependants(db: Connection, seqs: Collection[int]) -> dict[int, str]:
    """The kind of each of these that is not erased yet, and of whatever holds the same text.

    That is a copy in any namespace, a folder's file, a file's part, the same part in another version, and a
    retired event of the same thread with the same text, which a client's retry or edit has left behind.
    """
    rows = db.execute(
        f"""
        WITH RECURSIVE going (seq) AS (
            SELECT value FROM json_each(:given)
            UNION
            SELECT twin.seq
            FROM json_each(:given) CROSS JOIN records part ON part.seq = value AND part.kind = 'part'
            CROSS JOIN links up ON up.source = part.seq AND up.relation = '{PART_OF}'
                AND up.target NOT IN {_GIVEN}
            CROSS JOIN links down ON down.target = up.target AND down.relation = '{PART_OF}'
            CROSS JOIN records twin ON twin.seq = down.source AND twin.digest = part.digest
            UNION
            SELECT twin.seq FROM records twin CROSS JOIN bodies said ON said.record = twin.seq
            WHERE twin.state = 'retired' AND twin.position IS NOT NULL AND twin.seq NOT IN {_GIVEN}
            AND twin.thread IN (SELECT thread FROM records WHERE seq IN {_GIVEN})
            AND (twin.thread, said.text) IN (
                SELECT thread, text FROM records JOIN bodies ON record = seq
                WHERE seq IN {_GIVEN} AND position IS NOT NULL AND text != ''
            )
            UNION
            SELECT l.source FROM going
            CROSS JOIN links l ON l.target = going.seq
            CROSS JOIN records whole ON whole.seq = l.target CROSS JOIN records piece ON piece.seq = l.source
            WHERE l.relation = 'copy_of' OR l.relation = '{PART_OF}'
                AND (piece.kind, whole.kind) IN (VALUES ('part', 'file'), ('file', 'folder'))
        )
        SELECT seq, kind FROM going CROSS JOIN records USING (seq) WHERE state != 'erased'
        """,
        {"given": json.dumps(list(seqs))},
    )
    return dict(rows)


def with_marks(db: Connection, seqs: Collection[int]) -> dict[int, str]:
    """As ``with_dependants``, and with the marks on the notes among them: all that an erasure takes."""
    going = with_dependants(db, seqs)
    return going | with_dependants(db, notes.marks_of(db, going))


def keys(db: Connection, seqs: Collection[int], kind: str) -> set[str]:
    query = f"SELECT key FROM records WHERE seq IN {_GIVEN} AND kind = :kind AND key IS NOT NULL"
    return _column(db.execute(query, {"given": json.dumps(list(seqs)), "kind": kind}))


def _column(rows: Iterable[tuple[Any, ...]]) -> set[Any]:
    return {value for (value,) in rows}
