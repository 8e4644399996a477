"""What an erasure must do for single parts of a file that stays.

The file's details keep a fingerprint of each in ``erased_parts``, by which ingest leaves that text out of
later versions. ``left_out`` counts the places that are missing from the latest one.
"""

import json
from collections import defaultdict
from collections.abc import Collection

from library_of_context.core.process_forks import whole_import
from library_of_context.core.values import from_bytes
from library_of_context.store.connection import Connection
from library_of_context.store.parts import PART_OF
from library_of_context.text import secrets

MARKER = "[erased from the library]"

_OF_FILES_THAT_STAY = f"""
    FROM json_each(:given) CROSS JOIN records part ON part.seq = value AND part.kind = 'part'
    CROSS JOIN links up ON up.source = part.seq AND up.relation = '{PART_OF}'
        AND up.target NOT IN (SELECT value FROM json_each(:given))
    CROSS JOIN records file ON file.seq = up.target AND file.kind = 'file'
    CROSS JOIN bodies b ON b.record = part.seq
"""
# Texts are compared, since a part's digest changes with its heading, as when its file is renamed.
TWINS = f"""
    SELECT twin.seq FROM (SELECT DISTINCT file.seq {_OF_FILES_THAT_STAY}) whole
    CROSS JOIN links down ON down.target = whole.seq AND down.relation = '{PART_OF}'
    CROSS JOIN records twin ON twin.seq = down.source CROSS JOIN bodies said ON said.record = twin.seq
    WHERE (whole.seq, said.text) IN (SELECT file.seq, b.text {_OF_FILES_THAT_STAY})
"""
"""SQL: the parts, of any version, that have the same file and text as a part in ``:given``."""


def repeated_outside(db: Connection, seqs: Collection[int]) -> set[int]:
    """The parts among these whose text is also in a part of their file that is not among them."""
    outside = {seq for (seq,) in db.execute(TWINS, {"given": json.dumps(list(seqs))})}.difference(seqs)
    return {seq for (seq,) in db.execute(TWINS, {"given": json.dumps(list(outside))})} - outside


def remember(db: Connection, going: Collection[int]) -> None:
    """Call it before the records lose their text. Parts of earlier versions are skipped."""
    rows = db.execute(
        f"""
        SELECT file.seq, CAST(ifnull(u.text, b.text) AS BLOB), u.text NOT NULL {_OF_FILES_THAT_STAY}
        LEFT JOIN unmasked u ON u.record = part.seq WHERE part.at = file.at
        """,
        {"given": json.dumps(list(going))},
    )
    texts = defaultdict(list)
    for file, data, has_secrets in rows:
        texts[file].append(secrets.redact(from_bytes(data)) if has_secrets else from_bytes(data))
    for file, erased in texts.items():
        _add_fingerprints(db, file, erased)


def _add_fingerprints(db: Connection, file: int, erased: list[str]) -> None:
    with whole_import():
        from library_of_context.text import fingerprints

    found = [each for text in erased for piece in text.split(MARKER) if (each := fingerprints.of(piece))]
    details = json.loads(db.execute("SELECT details FROM bodies WHERE record = ?", (file,)).get)
    details["erased_parts"] = sorted({*map(tuple, details.get("erased_parts", ())), *found})
    details["left_out"] = details.get("left_out", 0) + len(found)
    details["parts"] -= len(erased)
    db.execute("UPDATE bodies SET details = ? WHERE record = ?", (json.dumps(details), file))
