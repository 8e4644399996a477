"""Queries that only the view in the browser needs."""

from library_of_context.core.notes import Note
from library_of_context.store import notes
from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope


def newest_write(db: Connection) -> str:
    """A value that changes with each new record or logged request."""
    query = "SELECT format('%d-%d', (SELECT max(seq) FROM records), (SELECT max(rowid) FROM request_log))"
    return str(db.execute(query).get)


def all_notes(db: Connection, scope: Scope, limit: int, offset: int) -> list[Note]:
    """The newest first, with those that no longer hold."""
    query = f"""
        SELECT r.id FROM records r INDEXED BY notes_in_order
        WHERE r.kind IN ('note', 'mark') AND r.kind = 'note' AND r.state != 'erased' AND {VISIBLE}
        ORDER BY r.at DESC LIMIT :limit OFFSET :offset
    """
    ids = [id_ for (id_,) in db.execute(query, {**scope.bindings, "limit": limit, "offset": offset})]
    found = notes.by_id(db, ids)
    return [found[id_] for id_ in ids]
