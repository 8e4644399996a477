"""Which rows have a term. A list is read from SQLite once, and then kept up to date in memory."""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from library_of_context.governor.recall.arrays import NONE, Array, places
from library_of_context.store import keywords
from library_of_context.store.connection import Connection
from library_of_context.text.roots import root

MOST_BYTES = 64 * 2**20
_BYTES_PER_TERM = 250


class Postings:
    def __init__(self, namespace: int) -> None:
        self._namespace = namespace
        self._rows: OrderedDict[str, Array] = OrderedDict()
        self._later: dict[str, list[int]] = {}
        self.bytes = 0

    def __bool__(self) -> bool:
        return bool(self._rows)

    def rows(self, db: Connection, term: str, passages: Array) -> Array:
        """``passages`` is the catalog's column, as of the same snapshot as ``db``."""
        rows = self._rows.pop(term, None)
        if rows is None:
            ids = np.fromstring(keywords.postings(db, self._namespace, term), np.int64, sep=",")
            found = places(passages, ids)
            rows = found[found != NONE].astype(np.int32)
            self.bytes += rows.nbytes + _BYTES_PER_TERM
        elif later := self._later.pop(term, None):
            rows = np.concatenate((rows, np.array(later, np.int32)))
        self._rows[term] = rows
        while self.bytes > MOST_BYTES and len(self._rows) > 1:
            oldest, dropped = self._rows.popitem(last=False)
            self.bytes -= dropped.nbytes + 4 * len(self._later.pop(oldest, ())) + _BYTES_PER_TERM
        return rows

    def note(self, first_row: int, terms_of_rows: Sequence[set[str]]) -> None:
        for row, terms in enumerate(terms_of_rows, first_row):
            for term in terms.union(filter(None, map(root, terms))):
                if term in self._rows:
                    self._later.setdefault(term, []).append(row)
                    self.bytes += 4
