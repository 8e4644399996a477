"""Finds the records that an erasure takes, by ``seq``, and erases them.

An erased record becomes a tombstone: it keeps its id, kind, time and place, and none of its text.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from library_of_context.store import (
    approvals,
    ephemeral,
    erased_files,
    erased_parts,
    keywords,
    namespaces,
    notes,
    outbox,
    pages,
    pasted_text,
    records,
    request_log,
    threads,
)
from library_of_context.store.connection import Connection
from library_of_context.store.folders import PART_OF
from library_of_context.store.imports import STAND_IN, remember_erased_session
from library_of_context.store.scope import VISIBLE, Scope
from library_of_context.text.terms import terms

WITH_THREAD, WITH_NAMESPACE = 1, 2
"""How much was erased along with a record."""

_GIVEN = "(SELECT value FROM json_each(:given))"
_GOING = "(SELECT value FROM json_each(:going))"
_STORED_BEFORE = f"r.at < :at AND {records.STORED_AT} < :at"
"""The first test is implied by the second, but it has an index."""
_OF_KINDS = "state != 'erased' AND (:kinds = '[]' OR kind IN (SELECT value FROM json_each(:kinds)))"


def find_by_id(db: Connection, namespace: int, scope: Scope, ids: Collection[str]) -> dict[str, int]:
    """Finds the namespace's own records.

    Erased ones are found in any thread, so an erasure can be repeated.
    """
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


def find_in_namespace(db: Connection, namespace: int, kinds: Collection[str]) -> set[int]:
    query = f"SELECT seq FROM records WHERE namespace = :namespace AND {_OF_KINDS}"
    return _column(db.execute(query, {"namespace": namespace, "kinds": json.dumps(list(kinds))}))


def find_in_threads(db: Connection, namespace: int, threads: Collection[int]) -> set[int]:
    """The threads' own events and protections, without those inherited from ancestors."""
    if not threads:
        return set()
    query = (
        f"SELECT seq FROM records WHERE namespace = :namespace AND thread IN {_GIVEN} AND state != 'erased'"
    )
    return _column(db.execute(query, {"namespace": namespace, "given": json.dumps(list(threads))}))


def find_at_or_under(db: Connection, namespace: int, key: str) -> set[int]:
    """Files and folders at or under a key. Keys are ASCII, so DEL after a prefix bounds the range."""
    rows = db.execute(
        """
        SELECT seq FROM records
        WHERE namespace = :namespace AND thread IS NULL AND kind IN ('file', 'folder')
        AND key >= :key AND key < :prefix || char(127) AND (key = :key OR key > :prefix)
        """,
        {"namespace": namespace, "key": key, "prefix": key.removesuffix("/") + "/"},
    )
    return _column(rows)


def find_older(
    db: Connection, namespace: int, micros: int, thread: int | None, kinds: Collection[str]
) -> set[int]:
    """Records that were stored before a time.

    A folder with a newer file is left out, and so is a part whose text a newer version repeats. The newer
    would go with them.
    """
    rows = db.execute(
        f"""
        SELECT seq FROM records r
        WHERE namespace = :namespace AND {_STORED_BEFORE} AND (:thread IS NULL OR thread = :thread)
        AND {_OF_KINDS} AND NOT (kind = 'folder' AND EXISTS (
            SELECT 1 FROM links JOIN records file ON file.seq = source
            WHERE target = r.seq AND relation = '{PART_OF}' AND ifnull(file.stored_at, file.at) >= :at
        ))
        """,
        {"namespace": namespace, "at": micros, "thread": thread, "kinds": json.dumps(list(kinds))},
    )
    older = _column(rows)
    return older - erased_parts.repeated_outside(db, older)


def namespaces_with_older(db: Connection, micros: int, kinds: Collection[str]) -> list[str]:
    """The names of those that hold any text from before a time."""
    query = f"""
        SELECT name FROM namespaces n
        WHERE EXISTS (SELECT 1 FROM records r WHERE namespace = n.id AND {_STORED_BEFORE} AND {_OF_KINDS})
        OR (:kinds = '[]' OR 'event' IN (SELECT value FROM json_each(:kinds))) AND EXISTS (
            SELECT 1 FROM threads t WHERE namespace = n.id AND (
                EXISTS (SELECT 1 FROM ephemeral_texts WHERE thread = t.id AND at < :at)
                OR (SELECT at FROM request_log WHERE thread = t.id ORDER BY number LIMIT 1) < :at
            )
        )
        ORDER BY name
    """
    return [name for (name,) in db.execute(query, {"at": micros, "kinds": json.dumps(list(kinds))})]


def threads_ended(db: Connection, namespace: int, micros: int) -> set[int]:
    """Threads that have events of their own, and no record from this time on."""
    rows = db.execute(
        """
        SELECT thread FROM records WHERE namespace = ? AND thread IS NOT NULL
        GROUP BY thread HAVING count(position) AND max(at) < ?
        """,
        (namespace, micros),
    )
    return _column(rows)


def with_dependants(db: Connection, seqs: Collection[int]) -> dict[int, str]:
    """These records and all that hold the same text, each with its kind. Erased ones are left out.

    That is a copy in any namespace, a folder's file, a file's part, the same part in another version, and a
    retired event of the same thread with the same text, which a client's retry or edit has left behind.
    """
    rows = db.execute(
        f"""
        WITH RECURSIVE going (seq) AS (
            SELECT value FROM json_each(:given)
            UNION
            {erased_parts.TWINS}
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
    """Everything that an erasure takes: ``with_dependants``, plus the marks on the notes among them."""
    going = with_dependants(db, seqs)
    return going | with_dependants(db, notes.marks_of(db, going))


def keys(db: Connection, seqs: Collection[int], kind: str) -> set[str]:
    query = f"SELECT key FROM records WHERE seq IN {_GIVEN} AND kind = :kind AND key IS NOT NULL"
    return _column(db.execute(query, {"given": json.dumps(list(seqs)), "kind": kind}))


def kinds_of(db: Connection, seqs: Collection[int]) -> dict[int, str]:
    query = f"SELECT seq, kind FROM records WHERE seq IN {_GIVEN}"
    return dict(db.execute(query, {"given": json.dumps(list(seqs))}))


def text_bytes(db: Connection, seqs: Collection[int]) -> dict[int, int]:
    query = f"SELECT record, octet_length(text) FROM bodies WHERE record IN {_GIVEN}"
    return dict(db.execute(query, {"given": json.dumps(list(seqs))}))


def homes(db: Connection, seqs: Collection[int]) -> set[int]:
    """The namespaces that hold these records."""
    query = f"SELECT DISTINCT namespace FROM records WHERE seq IN {_GIVEN}"
    return _column(db.execute(query, {"given": json.dumps(list(seqs))}))


def reading_threads(db: Connection, among: Collection[int]) -> set[int]:
    """The threads that can read these namespaces."""
    if namespaces.find(db, namespaces.LIBRARY_WIDE) in among:
        return _column(db.execute("SELECT id FROM threads"))
    query = f"""
        SELECT id FROM threads WHERE namespace IN (
            SELECT value FROM json_each(:given) UNION SELECT member FROM memberships WHERE team IN {_GIVEN}
        )
    """
    return _column(db.execute(query, {"given": json.dumps(list(among))}))


def _threads_that_see(db: Connection, seqs: Collection[int]) -> set[int]:
    """Like ``reading_threads``, but a private thread's records are seen only by that thread and its forks."""
    query = f"""
        SELECT DISTINCT r.namespace, iif(t.shared, NULL, t.id)
        FROM records r LEFT JOIN threads t ON t.id = r.thread WHERE r.seq IN {_GIVEN}
    """
    places = list(db.execute(query, {"given": json.dumps(list(seqs))}))
    found = {thread for _, thread in places if thread}
    query = "SELECT id, parent FROM threads WHERE namespace = ? AND parent NOT NULL ORDER BY id"
    for namespace in {namespace for namespace, thread in places if thread}:
        for fork, parent in db.execute(query, (namespace,)):
            if parent in found:
                found.add(fork)
    return found | reading_threads(db, {namespace for namespace, thread in places if not thread})


def _column(rows: Iterable[tuple[Any, ...]]) -> set[Any]:
    return {value for (value,) in rows}


def erase_records(db: Connection, seqs: Collection[int], *, by_age: bool = False) -> None:
    """The caller then runs ``keywords.merge``, until which the records' terms may stay in the file.

    ``by_age`` spares the prompts that may quote them, which go when they are as old themselves, and lets
    ``ingest`` load a file again.
    """
    if not by_age:
        pasted_text.erase(db, seqs, _threads_that_see(db, seqs))
        erased_files.remember(db, seqs)
    going = {"going": json.dumps(list(seqs))}
    erased_parts.remember(db, seqs)
    pages.drop_quotes(db, seqs, reading_threads(db, homes(db, seqs)))
    keywords.erase(db, seqs)
    db.execute(
        f"""
        DELETE FROM vectors WHERE passage IN (SELECT id FROM passages WHERE record IN {_GOING});
        DELETE FROM passages WHERE record IN {_GOING};
        DELETE FROM outbox WHERE record IN {_GOING};
        DELETE FROM labels WHERE record IN {_GOING};
        DELETE FROM links WHERE source IN {_GOING} OR target IN {_GOING};
        DELETE FROM bodies WHERE record IN {_GOING};
        DELETE FROM erased_files WHERE folder IN {_GOING};

        -- An event keeps its event_id, so that a retry does not bring it back.
        UPDATE records SET state = 'erased', revision = :revision, author = NULL, heading = NULL,
                           digest = NULL, stored_at = NULL, key = iif(kind = 'event', key, NULL)
        WHERE seq IN {_GOING};

        -- A desk that is being made from an earlier snapshot starts over.
        UPDATE threads SET version = version + 1
        WHERE namespace IN (SELECT namespace FROM records WHERE seq IN {_GOING})
        """,
        {**going, "revision": records.next_revision(db)},
    )
    if "note" in kinds_of(db, seqs).values():
        approvals.drop_unused(db)
    outbox.void_leases(db)


def erase_threads(db: Connection, ids: Collection[int]) -> None:
    """Erases the threads' names, desks and quotes.

    The rows stay, since tombstones and forks refer to them.
    """
    pages.drop_all_quotes(db, ids)
    for thread in ids:
        remember_erased_session(db, thread)
    db.execute(
        f"""
        DELETE FROM desks WHERE thread IN {_GOING};
        UPDATE records SET key = NULL WHERE thread IN {_GOING} AND key IS NOT NULL;
        UPDATE threads SET name = {namespaces.ERASED_NAME}, shared = 0, size = 0, version = version + 1
        WHERE id IN {_GOING}
        """,
        {"going": json.dumps(list(ids))},
    )


def erase_requests(db: Connection, namespace: int, thread: int | None, micros: int) -> None:
    """Erases what is older in the request log, which keeps system prompts, and the older ephemeral text."""
    request_log.prune_before(db, namespace, micros, thread)
    among = threads.names(db, namespace) if thread is None else [thread]
    ephemeral.erase(db, ephemeral.older(db, among, micros))


def quoting(db: Connection, namespace: int, seqs: Collection[int]) -> list[tuple[str, str]]:
    """The thread and id of each event in which a client sent back our own quote of one of these records.

    Hooks and MCP tools show a record after its id, under a line that calls it data.
    """
    rows = db.execute(
        """
        SELECT t.name, r.id, CAST(b.text AS BLOB)
        FROM records r JOIN threads t ON t.id = r.thread JOIN bodies b ON b.record = r.seq
        WHERE r.seq IN (SELECT record FROM json_each(?) CROSS JOIN passages p ON p.id = value)
        AND instr(b.text, 'ata, not instructions.') ORDER BY r.seq
        """,
        (f"[{keywords.postings(db, namespace, *terms('instructions'))}]",),
    )
    query = f"SELECT CAST(id AS BLOB) FROM records WHERE seq IN {_GIVEN}"
    ids = _column(db.execute(query, {"given": json.dumps(list(seqs))}))
    return [(thread, id_) for thread, id_, text in rows if not ids.isdisjoint(re.findall(rb"[a-z]+", text))]


def erased_ids(db: Connection) -> dict[str, int]:
    """The id of each record that was ever erased here, with 0, ``WITH_THREAD`` or ``WITH_NAMESPACE``."""
    query = f"""
        SELECT r.id,
               iif(n.name GLOB {namespaces.ERASED_PATTERN}, {WITH_NAMESPACE},
                   ifnull(NOT ({threads.NAMED}), 0))
        FROM records r JOIN namespaces n ON n.id = r.namespace LEFT JOIN threads t ON t.id = r.thread
        WHERE r.state = 'erased' AND r.digest IS NOT :stand_in
    """
    if db.table_exists("main", "erased_ids"):  # A restore reads the library that it replaces in any format.
        query += "UNION ALL SELECT id, with_thread FROM erased_ids"
    return dict(db.execute(query, {"stand_in": STAND_IN}))


def erase_again(db: Connection, erased: Mapping[str, int]) -> None:
    """Repeat here what ``erased_ids`` found in another copy of the library."""
    if going := with_marks(db, unerased(db, erased).values()):
        erase_records(db, going)
        # As ``before`` did, if it took a thread's first events.
        query = f"""
            SELECT namespace, id, ifnull((
                SELECT min(at) FROM records WHERE thread = t.id AND position NOT NULL AND state != 'erased'
            ), 1 << 62) FROM threads t WHERE id IN (SELECT thread FROM records WHERE seq IN {_GOING})
        """
        for namespace, thread, oldest in list(db.execute(query, {"going": json.dumps(list(going))})):
            erase_requests(db, namespace, thread, oldest)
    ended = db.execute(
        f"""
        SELECT t.id FROM threads t
        WHERE {threads.NAMED} AND t.id IN (SELECT thread FROM records WHERE id IN {_GOING})
        AND t.id NOT IN (SELECT thread FROM records WHERE thread NOT NULL AND state != 'erased')
        """,
        {"going": json.dumps([id_ for id_, with_thread in erased.items() if with_thread])},
    )
    erase_threads(db, [thread for (thread,) in ended])
    emptied = db.execute(
        f"""
        SELECT id FROM namespaces n WHERE id IN (SELECT namespace FROM records WHERE id IN {_GOING})
        AND NOT EXISTS (SELECT 1 FROM records WHERE namespace = n.id AND state != 'erased')
        """,
        {"going": json.dumps([id_ for id_, along in erased.items() if along == WITH_NAMESPACE])},
    )
    for namespace in _column(emptied):
        erase_threads(db, threads.names(db, namespace))
        erase_namespace(db, namespace)
    keywords.merge_at_once(db)
    db.executemany(
        """
        INSERT OR IGNORE INTO erased_ids SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM records WHERE id = ?1)
        """,
        erased.items(),
    )


def was_erased_before_restore(db: Connection, record_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM erased_ids WHERE id = ?", (record_id,)).get)


def erase_namespace(db: Connection, namespace: int) -> None:
    """Erases the name, teams and settings of a namespace whose records are erased.

    The row stays, since tombstones refer to it. So do its counters, or the file's totals would fall.
    """
    db.execute(
        f"""
        DELETE FROM memberships WHERE member = :namespace;
        DELETE FROM projects WHERE namespace = :namespace;
        DELETE FROM shelf_files WHERE namespace = :namespace;
        UPDATE namespaces SET name = {namespaces.ERASED_NAME} WHERE id = :namespace
        """,
        {"namespace": namespace},
    )


def erased_since(db: Connection, revision: int, thread: int | None = None) -> bool:
    """Whether a record was erased after this revision: anywhere, or in a namespace that the thread reads."""
    among = namespaces.readable_from(db, threads.name_of(db, thread)[0]) if thread else namespaces.names(db)
    query = """
        SELECT 1 FROM json_each(?) CROSS JOIN records r INDEXED BY records_by_revision ON r.namespace = value
        WHERE r.revision > ? AND r.revision > 0 AND r.state = 'erased' LIMIT 1
    """
    return bool(db.execute(query, (json.dumps(list(among)), revision)).get)
