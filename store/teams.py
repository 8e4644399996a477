"""Who belongs to which team. A namespace that leaves one keeps nothing that it was lent."""

from library_of_context.core.scopes import TEAM_PREFIX
from library_of_context.store import desks, namespaces, pages, records
from library_of_context.store.connection import Connection


def of_member(db: Connection, namespace: str) -> list[str]:
    rows = db.execute(
        """
        SELECT t.name FROM namespaces m JOIN memberships ON member = m.id JOIN namespaces t ON t.id = team
        WHERE m.name = ? ORDER BY t.name
        """,
        (namespace,),
    )
    return [name.removeprefix(TEAM_PREFIX) for (name,) in rows]


def join(db: Connection, namespace: str, team: str) -> None:
    db.execute(
        "INSERT OR IGNORE INTO memberships VALUES (?, ?)",
        (namespaces.ensure(db, namespace), namespaces.ensure(db, TEAM_PREFIX + team)),
    )


def leave(db: Connection, namespace: str, team: str) -> None:
    """A desk that shows the team's text is dropped, since its latest request could still be read."""
    member, left = namespaces.ensure(db, namespace), namespaces.ensure(db, TEAM_PREFIX + team)
    db.execute(
        """
        DELETE FROM memberships WHERE member = :member AND team = :team;

        WITH lent (id) AS (
            SELECT id FROM records WHERE namespace = :team
            UNION ALL
            SELECT event.id FROM records event JOIN bodies b ON b.record = event.seq
            CROSS JOIN json_each(b.details, '$.pages') carried CROSS JOIN pages ON pages.id = carried.value
            CROSS JOIN json_each(pages.pieces) piece
            CROSS JOIN records quoted ON quoted.id = iif(piece.type = 'array', piece.value, '[]') ->> 0
            WHERE event.namespace = :member AND event.position NOT NULL AND quoted.namespace = :team
        )
        DELETE FROM desks WHERE thread IN (SELECT id FROM threads WHERE namespace = :member)
        AND EXISTS (SELECT 1 FROM json_tree(layout, '$.slips') WHERE atom IN lent);

        -- A desk that is being made from an earlier snapshot starts over.
        UPDATE threads SET version = version + 1 WHERE namespace = :member
        """,
        {"member": member, "team": left},
    )
    lent = [seq for (seq,) in db.execute("SELECT seq FROM records WHERE namespace = ?", (left,))]
    pages.drop_quotes(db, lent, within=member)
    desks.drop_unused_prompts(db)
    records.next_revision(db)
