"""Sharing: promoted copies, team membership, and withdrawing text that is no longer shared.

A copy is linked to every record that it descends from, so erasing any of those erases the copy too.
"""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from library_of_context.core.scopes import PROPOSALS_PREFIX, TEAM_PREFIX, ProposalStatus
from library_of_context.store import namespaces, outbox, pages, records
from library_of_context.store.connection import Connection
from library_of_context.store.notes import SUPERSEDES

COPY_OF = "copy_of"

REPEATED = f"""EXISTS (
    SELECT 1 FROM links up CROSS JOIN links down ON down.target = up.target AND down.relation = '{COPY_OF}'
    CROSS JOIN records twin ON twin.seq IN (down.source, down.target)
    WHERE up.source = r.seq AND up.relation = '{COPY_OF}'
    AND twin.seq < r.seq AND twin.kind = r.kind AND twin.state = 'current' AND twin.thread IS NULL
    AND twin.namespace IN (SELECT value FROM json_each(:namespaces))
)"""
"""SQL: whether ``r`` is a copy of a record of the same kind that the reader can already see."""

_APPROVED_COPY = f"""(
    SELECT copy.id FROM links JOIN records copy ON copy.seq = source
    WHERE target = r.seq AND relation = '{COPY_OF}'
)"""
_STATUS = f"""
    CASE WHEN {_APPROVED_COPY} NOT NULL THEN 'approved' WHEN r.state = 'current' THEN 'proposed'
    ELSE 'withdrawn' END
"""
_PROPOSALS = f"""
    SELECT r.id, substr(n.name, {len(PROPOSALS_PREFIX) + 1}), {_STATUS}, {_APPROVED_COPY}
    FROM namespaces n CROSS JOIN records r ON r.namespace = n.id
    WHERE n.name GLOB '{PROPOSALS_PREFIX}*' AND r.state != 'erased'
"""


class CopyStatus(NamedTuple):
    id: str
    team: str | None
    status: Literal["promoted"] | ProposalStatus
    record_id: str | None


def home(db: Connection, record_id: str) -> tuple[str, bool]:
    """The record's namespace, and whether it belongs to a thread there."""
    query = (
        "SELECT n.name, thread NOT NULL FROM records r JOIN namespaces n ON n.id = namespace WHERE r.id = ?"
    )
    namespace, in_thread = db.execute(query, (record_id,)).get
    return namespace, bool(in_thread)


def ancestry(db: Connection, record_id: str) -> list[str]:
    """The ids of the record and of all that it was copied from, the original first."""
    rows = db.execute(
        f"""
        WITH RECURSIVE line (seq) AS (
            SELECT seq FROM records WHERE id = ?
            UNION
            SELECT target FROM line CROSS JOIN links ON source = seq AND relation = '{COPY_OF}'
        )
        SELECT id FROM line CROSS JOIN records USING (seq) ORDER BY seq
        """,
        (record_id,),
    )
    return [ancestor for (ancestor,) in rows]


def made_of(db: Connection, record_id: str) -> dict[str, str]:
    """The id of a record's promoted copy in each namespace that has one."""
    rows = db.execute(
        f"""
        SELECT n.name, copy.id FROM records r CROSS JOIN links ON target = r.seq AND relation = '{COPY_OF}'
        CROSS JOIN records copy ON copy.seq = source CROSS JOIN namespaces n ON n.id = copy.namespace
        WHERE r.id = ? AND copy.thread IS NULL
        """,
        (record_id,),
    )
    return dict(rows)


def retire_copies(db: Connection, ids: Sequence[str]) -> None:
    """Retires the promoted copies of these records. One that is only proposed counts as withdrawn."""
    copies = records.by_id(db, [copy for record_id in ids for copy in made_of(db, record_id).values()])
    if current := [copy.id for copy in copies.values() if copy.state == "current"]:
        records.set_state(db, current, "retired")


def restore_copy(db: Connection, copy_id: str) -> None:
    records.set_state(db, [copy_id], "current")
    outbox.requeue(db, [seq_of(db, copy_id)])


def replaced_by(db: Connection, note_id: str) -> list[str]:
    rows = db.execute(
        f"""
        SELECT earlier.id FROM records r CROSS JOIN links ON source = r.seq AND relation = '{SUPERSEDES}'
        CROSS JOIN records earlier ON earlier.seq = target WHERE r.id = ?
        """,
        (note_id,),
    )
    return [earlier for (earlier,) in rows]


def set_successor(db: Connection, copy_id: str, successor_id: str) -> None:
    """Names the successor in a copy's mark. The successor may reach the team long after the mark."""
    db.execute(
        """
        UPDATE bodies SET details = json_set(details, '$.successor', :successor) WHERE record IN (
            SELECT mark.seq FROM records copy CROSS JOIN records mark
                ON mark.namespace = copy.namespace AND mark.key = copy.id AND mark.thread IS NULL
            WHERE copy.id = :copy AND mark.kind = 'mark'
        )
        """,
        {"copy": copy_id, "successor": successor_id},
    )


def earlier_twins(db: Connection, seqs: Sequence[int]) -> list[tuple[int, int, str]]:
    """For each copy among these, the ``seq`` and id of its originals and their earlier copies, in order."""
    rows = db.execute(
        f"""
        SELECT DISTINCT up.source, twin.seq, twin.id
        FROM json_each(?) CROSS JOIN links up ON up.source = value AND up.relation = '{COPY_OF}'
        CROSS JOIN links down ON down.target = up.target AND down.relation = '{COPY_OF}'
        CROSS JOIN records twin ON twin.seq IN (down.source, down.target)
        WHERE twin.seq < up.source ORDER BY twin.seq
        """,
        (json.dumps(seqs),),
    )
    return list(rows)


def proposals(
    db: Connection, team: str | None, status: str | None, limit: int, offset: int
) -> list[CopyStatus]:
    """Oldest first."""
    rows = db.execute(
        f"""
        {_PROPOSALS} AND (:name IS NULL OR n.name = :name) AND (:status IS NULL OR {_STATUS} = :status)
        ORDER BY r.seq LIMIT :limit OFFSET :offset
        """,
        {"name": team and PROPOSALS_PREFIX + team, "status": status, "limit": limit, "offset": offset},
    )
    return [CopyStatus(*row) for row in rows]


def proposal(db: Connection, record_id: str) -> CopyStatus | None:
    """Finds a proposal by its own id, or by the id of the team's copy."""
    row = db.execute(
        f"""
        {_PROPOSALS} AND r.seq IN (
            SELECT seq FROM records WHERE id = :id
            UNION
            SELECT target FROM records JOIN links ON source = seq AND relation = '{COPY_OF}' WHERE id = :id
        )
        """,
        {"id": record_id},
    ).fetchone()
    return CopyStatus(*row) if row else None


def seq_of(db: Connection, record_id: str) -> int:
    seq: int = db.execute("SELECT seq FROM records WHERE id = ?", (record_id,)).get
    return seq


def withdraw_team_text(db: Connection, team: int, member: int) -> None:
    """Removes a team's text from the desks and paging answers of a namespace that leaves it."""
    lent = [seq for (seq,) in db.execute("SELECT seq FROM records WHERE namespace = ?", (team,))]
    readers = [id_ for (id_,) in db.execute("SELECT id FROM threads WHERE namespace = ?", (member,))]
    _take_back(db, lent, readers, recalled=lent)


def withdraw_thread_text(db: Connection, thread: int) -> None:
    """Removes a thread's text from other threads' paging answers when it stops being shared.

    Its forks keep what they inherited. A desk that only recalled the text is rebuilt at its next request.
    """
    lent = [seq for (seq,) in db.execute("SELECT seq FROM records WHERE thread = ?", (thread,))]
    outsiders = db.execute(
        """
        WITH RECURSIVE family (id) AS (
            SELECT :thread UNION SELECT threads.id FROM family JOIN threads ON parent = family.id
        )
        SELECT id FROM threads
        WHERE namespace = (SELECT namespace FROM threads WHERE id = :thread) AND id NOT IN family
        """,
        {"thread": thread},
    )
    _take_back(db, lent, [id_ for (id_,) in outsiders])


def _take_back(
    db: Connection, lent: Sequence[int], readers: Sequence[int], recalled: Sequence[int] = ()
) -> None:
    """Drops the quotes, and any desk that shows one or a ``recalled`` record: stored desks can be read."""
    changed = pages.drop_quotes(db, lent, readers=readers)
    db.execute(
        """
        WITH answers (id) AS (
            SELECT event.id FROM records event JOIN bodies b ON b.record = event.seq
            CROSS JOIN json_each(b.details, '$.pages') carried
            WHERE event.thread IN (
                SELECT thread FROM pages WHERE id IN (SELECT value FROM json_each(:pages))
            )
            AND event.position NOT NULL AND carried.value IN (SELECT value FROM json_each(:pages))
        ),
        lost (id) AS (
            SELECT id FROM records WHERE seq IN (SELECT value FROM json_each(:recalled))
            UNION ALL
            SELECT id FROM answers
        )
        DELETE FROM desks WHERE thread IN (SELECT value FROM json_each(:readers))
        AND EXISTS (SELECT 1 FROM json_tree(layout, '$.entries') WHERE atom IN lost);

        -- A desk that is being made from an earlier snapshot starts over.
        UPDATE threads SET version = version + 1 WHERE id IN (SELECT value FROM json_each(:readers))
        """,
        {"recalled": json.dumps(recalled), "readers": json.dumps(readers), "pages": json.dumps(changed)},
    )


def teams_of(db: Connection, namespace: str) -> list[str]:
    rows = db.execute(
        """
        SELECT t.name FROM namespaces m JOIN memberships ON member = m.id JOIN namespaces t ON t.id = team
        WHERE m.name = ? ORDER BY t.name
        """,
        (namespace,),
    )
    return [name.removeprefix(TEAM_PREFIX) for (name,) in rows]


def join_team(db: Connection, namespace: str, team: str) -> None:
    db.execute(
        "INSERT OR IGNORE INTO memberships VALUES (?, ?)",
        (namespaces.ensure(db, namespace), namespaces.ensure(db, TEAM_PREFIX + team)),
    )


def leave_team(db: Connection, namespace: str, team: str) -> None:
    member, left = namespaces.ensure(db, namespace), namespaces.ensure(db, TEAM_PREFIX + team)
    db.execute("DELETE FROM memberships WHERE member = ? AND team = ?", (member, left))
    withdraw_team_text(db, left, member)
    records.next_revision(db)
