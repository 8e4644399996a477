"""Who belongs to which team. A namespace that leaves one keeps nothing that it was lent."""

from library_of_context.core.scopes import TEAM_PREFIX
from library_of_context.store import loans, namespaces, records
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
    member, left = namespaces.ensure(db, namespace), namespaces.ensure(db, TEAM_PREFIX + team)
    db.execute("DELETE FROM memberships WHERE member = ? AND team = ?", (member, left))
    loans.end_from_team(db, left, member)
    records.next_revision(db)
