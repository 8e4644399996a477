"""Numbered migrations. The scripts that share a number make one format version, and run in name order.

A released migration is never edited. The file's ``user_version`` is its format version.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import apsw

from library_of_context.core.errors import StorageError
from library_of_context.store import redaction

if TYPE_CHECKING:
    from library_of_context.store.connection import Connection

APPLICATION_ID = int.from_bytes(b"LCTX")


def scripts() -> list[Path]:
    return sorted(Path(__file__).parent.glob("[0-9]*.sql"))


def version_of(script: Path) -> int:
    return int(script.name.partition("_")[0])


def pending(db: apsw.Connection) -> list[Path]:
    """The scripts that this file still needs. Refuses, without writing, a file that is not ours to change."""
    application, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    ).get
    if application != APPLICATION_ID and (application or version or tables):
        raise StorageError(f"{db.filename} is another program's database. Choose another path.")
    known = scripts()
    if version > (newest := version_of(known[-1])):
        raise StorageError(
            f"{db.filename} has format version {version}; this release reads up to {newest}. "
            "Upgrade library-of-context."
        )
    return [script for script in known if version_of(script) > version]


def migrate(db: "Connection") -> None:
    """Bring the file up to date, inside the caller's write transaction."""
    for script in (due := pending(db)):
        db.execute(script.read_text(encoding="utf-8")).fetchall()
        db.pragma("application_id", APPLICATION_ID)
        db.pragma("user_version", version_of(script))
    if due and version_of(due[0]) == 2:
        from library_of_context.store import reindex  # Late, since it imports the module that imports this.

        redaction.mask_records_after(db, 0)
        reindex.upgrade_format_1(db)
