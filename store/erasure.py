"""Erasing. A record becomes a tombstone, which has its id, kind, time and place, and none of its words."""

import json
from collections.abc import Collection, Mapping

from library_of_context.store import approvals, outbox, pages, records, selecting, threads
from library_of_context.store.connection import Connection
from library_of_context.store.importing import STAND_IN

_GOING = "(SELECT value FROM json_each(:going))"


def erase_records(db: Connection, seqs: Collection[int]) -> list[int]:
    """Returns the events that are queued again, having been embedded with the end of an erased one."""
    going = {"going": json.dumps(list(seqs))}
    pages.drop_quotes(db, seqs)
    followers = _drop_followers_vectors(db, going)
    indexed = db.execute(f"SELECT EXISTS (SELECT 1 FROM passages WHERE record IN {_GOING})", going).get
    db.execute(
        f"""
        DELETE FROM keywords WHERE rowid IN (SELECT id FROM passages WHERE record IN {_GOING});
        DELETE FROM vectors WHERE passage IN (SELECT id FROM passages WHERE record IN {_GOING});
        DELETE FROM passages WHERE record IN {_GOING};
        DELETE FROM outbox WHERE record IN {_GOING};
        DELETE FROM labels WHERE record IN {_GOING};
        DELETE FROM links WHERE source IN {_GOING} OR target IN {_GOING};
        DELETE FROM bodies WHERE record IN {_GOING};

        -- An event keeps its event_id, so that a retry does not bring it back.
        UPDATE records SET state = 'erased', revision = :revision, author = NULL, heading = NULL,
                           digest = NULL, key = iif(kind = 'event', key, NULL)
        WHERE seq IN {_GOING};

        -- A desk that is being made from an earlier snapshot starts over.
        UPDATE threads SET version = version + 1
        WHERE namespace IN (SELECT namespace FROM records WHERE seq IN {_GOING})
        """,
        {**going, "revision": records.next_revision(db)},
    )
    approvals.drop_unused(db)
    if indexed:  # A deleted row's terms stay in the index until its segment is rewritten.
        db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")
    outbox.void_leases(db)
    outbox.requeue(db, followers)
    return followers


def erase_threads(db: Connection, ids: Collection[int]) -> None:
    """What threads have besides records. Their rows stay, nameless, for tombstones and forks to refer to."""
    pages.drop_all_quotes(db, ids)
    db.execute(
        f"""
        DELETE FROM desks WHERE thread IN {_GOING};
        UPDATE records SET key = NULL WHERE thread IN {_GOING} AND key IS NOT NULL;
        UPDATE threads SET name = {threads.ERASED_NAME}, shared = 0, size = 0, version = version + 1
        WHERE id IN {_GOING}
        """,
        {"going": json.dumps(list(ids))},
    )


def erased_ids(db: Connection) -> dict[str, bool]:
    """The id of each record that was ever erased here, and whether its whole thread was."""
    query = f"""
        SELECT r.id, ifnull(NOT ({threads.NAMED}), 0) FROM records r LEFT JOIN threads t ON t.id = r.thread
        WHERE r.state = 'erased' AND r.digest IS NOT :stand_in
    """
    if db.table_exists("main", "erased_ids"):  # A restore reads the library that it replaces in any format.
        query += "UNION ALL SELECT id, with_thread FROM erased_ids"
    return {id_: bool(with_thread) for id_, with_thread in db.execute(query, {"stand_in": STAND_IN})}


def erase_again(db: Connection, erased: Mapping[str, bool]) -> None:
    """Repeat here what ``erased_ids`` found in another copy of the library."""
    if going := selecting.with_marks(db, selecting.unerased(db, erased).values()):
        erase_records(db, going)
    ended = db.execute(
        f"""
        SELECT t.id FROM threads t
        WHERE {threads.NAMED} AND t.id IN (SELECT thread FROM records WHERE id IN {_GOING})
        AND t.id NOT IN (SELECT thread FROM records WHERE thread NOT NULL AND state != 'erased')
        """,
        {"going": json.dumps([id_ for id_, with_thread in erased.items() if with_thread])},
    )
    erase_threads(db, [thread for (thread,) in ended])
    db.executemany(
        """
        INSERT OR IGNORE INTO erased_ids SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM records WHERE id = ?1)
        """,
        erased.items(),
    )


def was_erased_before_restore(db: Connection, record_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM erased_ids WHERE id = ?", (record_id,)).get)


def erase_tallies(db: Connection, namespace: int) -> None:
    db.execute("DELETE FROM tallies WHERE namespace = ?", (namespace,))


def erased_since(db: Connection, revision: int) -> bool:
    """Whether any record was, in any namespace."""
    query = """
        SELECT 1 FROM namespaces n CROSS JOIN records r INDEXED BY records_by_revision ON r.namespace = n.id
        WHERE r.revision > ? AND r.revision > 0 AND r.state = 'erased' LIMIT 1
    """
    return bool(db.execute(query, (revision,)).get)


def _drop_followers_vectors(db: Connection, going: dict[str, str]) -> list[int]:
    rows = db.execute(
        f"""
        SELECT next.seq FROM records r
        JOIN records next ON next.thread = r.thread AND next.position = r.position + 1
        WHERE r.seq IN {_GOING} AND next.seq NOT IN {_GOING}
        """,
        going,
    )
    followers = [seq for (seq,) in rows]
    db.executemany(
        "DELETE FROM vectors WHERE passage = (SELECT min(id) FROM passages WHERE record = ?)",
        [(seq,) for seq in followers],
    )
    return followers
