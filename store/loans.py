"""Taking text back from threads that may no longer see it. The records themselves stay where they are."""

import json
from collections.abc import Sequence

from library_of_context.store import pages
from library_of_context.store.connection import Connection


def end_from_team(db: Connection, team: int, member: int) -> None:
    """For a namespace that leaves a team."""
    lent = [seq for (seq,) in db.execute("SELECT seq FROM records WHERE namespace = ?", (team,))]
    readers = [id_ for (id_,) in db.execute("SELECT id FROM threads WHERE namespace = ?", (member,))]
    _take_back(db, lent, readers, recalled=lent)


def end_from_thread(db: Connection, thread: int) -> None:
    """For a thread that stops being shared. Its forks keep what they inherited.

    A desk that only recalled it stays, and is laid afresh with its next request.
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
    """A desk with a changed answer or one of ``recalled`` is dropped: its latest request can be read."""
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
        AND EXISTS (SELECT 1 FROM json_tree(layout, '$.slips') WHERE atom IN lost);

        -- A desk that is being made from an earlier snapshot starts over.
        UPDATE threads SET version = version + 1 WHERE id IN (SELECT value FROM json_each(:readers))
        """,
        {"recalled": json.dumps(recalled), "readers": json.dumps(readers), "pages": json.dumps(changed)},
    )
