"""Files that were erased from a folder that stays, so that the next ingest does not bring them back."""

import hashlib
import json
from collections.abc import Collection

from library_of_context.store.connection import Connection
from library_of_context.store.parts import PART_OF


def hash_of_key(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def remember(db: Connection, going: Collection[int]) -> None:
    """Call it before the records lose their keys."""
    rows = db.execute(
        f"""
        SELECT file.namespace, up.target, file.key, iif(json_valid(details), details ->> 'bytes_sha256', NULL)
        FROM json_each(?) CROSS JOIN records file ON file.seq = value AND file.kind = 'file'
        CROSS JOIN links up ON up.source = file.seq AND up.relation = '{PART_OF}'
        CROSS JOIN bodies ON record = file.seq WHERE file.key NOT NULL
        """,
        (json.dumps(list(going)),),
    )
    hashes = [(*place, each) for *place, key, content in rows for each in (hash_of_key(key), content) if each]
    db.executemany("INSERT OR IGNORE INTO erased_files VALUES (?, ?, ?)", hashes)


def by_folder(db: Connection, namespace: int) -> list[tuple[str, str]]:
    """Each hash, after the key of its folder."""
    query = """
        SELECT r.key, sha256 FROM erased_files e JOIN records r ON r.seq = folder WHERE e.namespace = ?
    """
    return list(db.execute(query, (namespace,)))


def follow(db: Connection, namespace: int, hashes: Collection[str]) -> None:
    """Adds the new path or bytes of an erased file that is still known by the other."""
    db.execute(
        """
        INSERT OR IGNORE INTO erased_files
        SELECT namespace, folder, value FROM erased_files, json_each(:hashes)
        WHERE namespace = :namespace AND sha256 IN (SELECT value FROM json_each(:hashes))
        """,
        {"namespace": namespace, "hashes": json.dumps(list(hashes))},
    )
