"""Reads spans of records' text, without loading the whole of a large record."""

import json
from collections import defaultdict
from collections.abc import Sequence

from library_of_context.core.values import from_bytes
from library_of_context.store.connection import Connection

SMALL_BYTES = 16_384


class ReadAhead:
    """A buffer for a caller that reads a long record from start to end, a few spans at a time.

    SQLite reaches an offset by reading every page before it. So this keeps the bytes after the spans, and
    keeps more the larger the offset is. The whole pass then costs only a few reads of the record.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._record, self._start, self._data = 0, 0, b""

    def read(self, db: Connection, record: int, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        start, end = min(a for a, _ in ranges), max(b for _, b in ranges)
        if end <= SMALL_BYTES:  # Cheap to read directly, so the buffer is left as it is.
            return _read_large(db, record, ranges)
        if record != self._record or start < self._start or end > self._start + len(self._data):
            (self._data,) = _read_large(db, record, [(start, end + end // 4)])
            self._record, self._start = record, start
        return [self._data[a - self._start : b - self._start] for a, b in ranges]


def read_spans(
    db: Connection, spans: Sequence[tuple[int, int, int]], ahead: ReadAhead | None = None
) -> list[str]:
    """The text of each ``(record, start, end)``, in order. That of an erased record is empty.

    Offsets are bytes. A character that one of them would split is left out.
    """
    places: defaultdict[int, list[int]] = defaultdict(list)
    for place, (record, _, _) in enumerate(spans):
        places[record].append(place)
    rows = db.execute(
        """
        SELECT record, CASE WHEN octet_length(text) <= ? THEN CAST(text AS BLOB) END
        FROM bodies WHERE record IN (SELECT value FROM json_each(?))
        """,
        (SMALL_BYTES, json.dumps(list(places))),
    )
    texts, read_large = [""] * len(spans), ahead.read if ahead else _read_large
    for record, whole in list(rows):
        ranges = [spans[place][1:] for place in places[record]]
        pieces = read_large(db, record, ranges) if whole is None else [whole[a:b] for a, b in ranges]
        for place, piece in zip(places[record], pieces, strict=True):
            texts[place] = _decode(piece)
    return texts


def _read_large(db: Connection, record: int, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    pieces = []
    with db.blob_open("main", "bodies", "text", record, False) as blob:
        for start, end in ranges:
            blob.seek(min(start, blob.length()))
            pieces.append(blob.read(max(0, end - start)))
    return pieces


def _decode(data: bytes) -> str:
    try:
        return from_bytes(data)
    except UnicodeDecodeError:
        return data.decode("utf-8", "ignore")
