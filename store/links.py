"""Links between records. A link is seen only by a reader who sees both of its ends."""

from library_of_context.store.connection import Connection
from library_of_context.store.scope import VISIBLE, Scope


def add(db: Connection, source_id: str, relation: str, target_id: str) -> None:
    db.execute(
        """
        INSERT OR IGNORE INTO links
        SELECT source.seq, ?, target.seq FROM records source, records target
        WHERE source.id = ? AND target.id = ?
        """,
        (relation, source_id, target_id),
    )


def is_owned(db: Connection, namespace: str, record_id: str) -> bool:
    """Whether the record is the namespace's own, as opposed to its team's."""
    query = "SELECT 1 FROM records r JOIN namespaces n ON n.id = r.namespace WHERE r.id = ? AND n.name = ?"
    return bool(db.execute(query, (record_id, namespace)).get)


def neighbours(db: Connection, scope: Scope, record_id: str, limit: int) -> list[str]:
    """The ids of the current records that are linked with this one either way, in the order written."""
    rows = db.execute(
        f"""
        WITH start AS (SELECT seq FROM records WHERE id = :id)
        SELECT r.id FROM (
            SELECT target AS seq FROM links WHERE source = (SELECT seq FROM start)
            UNION
            SELECT source FROM links WHERE target = (SELECT seq FROM start)
        ) far CROSS JOIN records r ON r.seq = far.seq
        WHERE r.state = 'current' AND {VISIBLE}
        ORDER BY far.seq LIMIT :limit
        """,
        {"id": record_id, "limit": limit, **scope.bindings},
    )
    return [neighbour for (neighbour,) in rows]


def relations(db: Connection, source_id: str, target_id: str) -> tuple[str, ...]:
    """The relations from one record to another. The caller must have checked that both are visible."""
    rows = db.execute(
        """
        SELECT relation FROM links
        WHERE source = (SELECT seq FROM records WHERE id = ?)
        AND target = (SELECT seq FROM records WHERE id = ?)
        ORDER BY relation
        """,
        (source_id, target_id),
    )
    return tuple(relation for (relation,) in rows)
