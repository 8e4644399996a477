"""What a reader may see. Every way of reading starts from a ``Scope``."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from library_of_context.core.records import Record
from library_of_context.store import namespaces, records
from library_of_context.store.connection import Connection
from library_of_context.store.threads import UNBORN, Thread

# A fork does not see its ancestors' events after the fork point, even if those threads are shared.
# It does not see their protections either: it has its own copies of those that it inherited.
VISIBLE = """
    r.namespace IN (SELECT value FROM json_each(:namespaces))
    AND CASE
        WHEN r.thread IS NULL THEN 1
        WHEN :lineage ->> format('$."%d"', r.thread) IS NOT NULL
            THEN ifnull(r.position <= :lineage ->> format('$."%d"', r.thread), r.thread = :own)
        ELSE (SELECT shared FROM threads WHERE id = r.thread)
    END
"""


@dataclass(frozen=True, slots=True)
class Scope:
    """The shared records of some namespaces, and the records of one thread and its ancestors."""

    namespaces: tuple[int, ...]
    lineage: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, db: Connection, namespace: str, thread: Thread = UNBORN) -> "Scope":
        return cls(namespaces.readable_from(db, namespace), thread.lineage)

    @property
    def bindings(self) -> dict[str, str | int | None]:
        """For a query that uses ``VISIBLE``."""
        return {
            "namespaces": json.dumps(self.namespaces),
            "lineage": json.dumps(dict(self.lineage)),
            "own": self.lineage[0][0] if self.lineage else None,
        }


def read(db: Connection, scope: Scope, record_id: str) -> Record | None:
    """The record as stored, if it is visible. Paging answers are not filled in."""
    row = db.execute(
        f"{records.SELECT} WHERE r.id = :id AND {VISIBLE}", {"id": record_id, **scope.bindings}
    ).get
    return records.from_row(row) if row else None


def all_hold(db: Connection, scope: Scope, ids: Iterable[str], *, or_retired: bool = False) -> bool:
    """Whether every one of these records is current and within the scope."""
    return not not_holding(db, scope, ids, or_retired=or_retired)


def not_holding(db: Connection, scope: Scope, ids: Iterable[str], *, or_retired: bool = False) -> set[str]:
    wanted = set(ids)
    found = db.execute(
        f"""
        SELECT r.id FROM json_each(:ids) CROSS JOIN records r ON r.id = json_each.value
        WHERE (r.state = 'current' OR :or_retired AND r.state = 'retired') AND {VISIBLE}
        """,
        {"ids": json.dumps(list(wanted)), "or_retired": or_retired, **scope.bindings},
    )
    return wanted.difference(id_ for (id_,) in found)
