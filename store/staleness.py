"""Why a current record may no longer hold: a note's check has failed, or a file is gone or unreadable.

The queries that read records and passages all select ``WARNING``, so no view can leave it out.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from library_of_context.core.staleness import CHECK_FAILED, CHECK_FAILED_SOMEWHERE, FILE_GONE, FILE_UNREADABLE
from library_of_context.core.values import digest
from library_of_context.store.connection import Connection

if TYPE_CHECKING:
    from library_of_context.core.notes import CheckResult

_OF_FILE = f"""
    CASE WHEN file.details ->> 'missing' THEN '{FILE_GONE}'
    WHEN file.details ->> 'unreadable' THEN '{FILE_UNREADABLE}' END
"""
# A team's copy of a note has no checks of its own, so it takes the outcome of its original's.
WARNING = f"""
    CASE iif(r.state = 'current', r.kind, NULL)
    WHEN 'note' THEN (
        SELECT iif(failed.namespace = checked.namespace, '{CHECK_FAILED}', '{CHECK_FAILED_SOMEWHERE}')
        FROM failed_checks failed CROSS JOIN records checked ON checked.seq = failed.record
        WHERE failed.record IN (
            SELECT r.seq UNION ALL SELECT target FROM links WHERE source = r.seq AND relation = 'copy_of'
        )
    )
    WHEN 'part' THEN (
        SELECT {_OF_FILE} FROM links CROSS JOIN bodies file ON file.record = target
        WHERE source = r.seq AND relation = 'part_of' AND {_OF_FILE} IS NOT NULL
    )
    WHEN 'file' THEN (SELECT {_OF_FILE} FROM bodies file WHERE record = r.seq)
    END
"""
"""SQL: the warning for the record ``r``, or NULL."""

CHECK_HAS_FAILED = """EXISTS (
    SELECT 1 FROM failed_checks failed
    WHERE failed.record = r.seq AND failed.namespace IN (SELECT value FROM json_each(:namespaces))
    OR failed.record IN (SELECT target FROM links WHERE source = r.seq AND relation = 'copy_of')
)"""
"""SQL: whether a check of the note ``r`` last failed. A library-wide one counts in the reader's folder."""

_ROW = "b.record, p.namespace, :digest"
_IS_ROW = f"(f.record, f.namespace, f.digest) = ({_ROW})"
# It has no row if the note was erased, or the folder unset, while the check ran.
_OF_CHECK = """
    FROM records r CROSS JOIN bodies b ON b.record = r.seq
    CROSS JOIN namespaces n CROSS JOIN projects p ON p.namespace = n.id
    WHERE r.id = :id AND n.name = :namespace
"""


def new_outcomes(db: Connection, namespace: str, results: Iterable[CheckResult]) -> list[CheckResult]:
    """The results that differ from what is stored. A check that could not run keeps its last outcome."""
    query = f"SELECT EXISTS (SELECT 1 FROM failed_checks f WHERE {_IS_ROW}) {_OF_CHECK}"
    return [
        result
        for result in results
        if result.outcome != "could_not_run"
        and db.execute(query, _bindings(namespace, result)).get == (result.outcome == "passed")
    ]


def save_outcome(db: Connection, namespace: str, result: CheckResult) -> None:
    if result.outcome == "failed":
        query = f"INSERT OR IGNORE INTO failed_checks SELECT {_ROW} {_OF_CHECK}"
    else:
        query = f"DELETE FROM failed_checks WHERE (record, namespace, digest) = (SELECT {_ROW} {_OF_CHECK})"
    db.execute(query, _bindings(namespace, result))


def changed_since(db: Connection, ids: Iterable[str], revision: int) -> set[str]:
    """The notes and parts among these whose warning or date may have changed after this revision."""
    rows = db.execute(
        """
        SELECT r.id FROM json_each(?) CROSS JOIN records r ON r.id = json_each.value
        WHERE r.revision > ? AND r.kind IN ('note', 'part')
        """,
        (json.dumps(list(ids)), revision),
    )
    return {id_ for (id_,) in rows}


def _bindings(namespace: str, result: CheckResult) -> dict[str, str | bytes]:
    check = result.check
    return {
        "id": result.note_id,
        "namespace": namespace,
        "digest": digest([check.kind, check.target, check.expected]),
    }
