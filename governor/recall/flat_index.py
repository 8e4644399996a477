"""A namespace's vectors in a FAISS flat index: every search reads them all, so none is missed.

A small index holds float32. A large one holds a byte a dimension, which is four times less to keep and
to scan, and its best rows are scored again from the exact vectors in SQLite.
"""

import math

import numpy as np

from library_of_context.core.process_forks import whole_import
from library_of_context.governor.recall.arrays import NONE, Array, Column

QUANTISED_FROM_ROWS = 20_000
_RANGE_IN_DEVIATIONS = 8
"""A unit vector's components have a standard deviation of 1/sqrt(dimensions). Outliers are clipped."""


class FlatIndex:
    """Not thread-safe: FAISS crashes if one thread adds while another searches."""

    def __init__(self, dimensions: int, *, quantised: bool) -> None:
        with whole_import():
            import faiss

        self.dimensions, self.quantised = dimensions, quantised
        self._scale = 127 / min(1, _RANGE_IN_DEVIATIONS / math.sqrt(dimensions)) if quantised else 1
        if quantised:
            codes = faiss.ScalarQuantizer.QT_8bit_direct_signed
            self._index = faiss.IndexScalarQuantizer(dimensions, codes, faiss.METRIC_INNER_PRODUCT)
        else:
            self._index = faiss.IndexFlatIP(dimensions)
        self._row_of_slot, self._slot_of_row = Column(np.intp), Column(np.int32)
        self.total = np.zeros(dimensions, np.float64)
        """The sum of all the vectors."""

    def __len__(self) -> int:
        return len(self._row_of_slot.values)

    @property
    def bytes(self) -> int:
        return len(self) * (self.dimensions * (1 if self.quantised else 4) + 12)

    def add(self, rows: Array, vectors: Array) -> None:
        """Adds vectors. A row that already has one is skipped, since reindexing stores each vector again."""
        self.cover(int(rows.max()) + 1)
        if not (new := ~self.has(rows)).all():
            rows, vectors = rows[new], vectors[new]
        self._slot_of_row.values[rows] = np.arange(len(self), len(self) + len(rows))
        self._row_of_slot.extend(rows)
        self.total += np.ones(len(vectors), np.float32) @ vectors
        if self.quantised:
            self._index.add_sa_codes((self._rounded(vectors) + 128).astype(np.uint8))
        else:
            self._index.add(vectors)

    def cover(self, row_count: int) -> None:
        """Extends the row map to this many rows. New rows have no vector."""
        if (missing := row_count - len(self._slot_of_row.values)) > 0:
            self._slot_of_row.extend(np.full(missing, NONE))

    def has(self, rows: Array) -> Array:
        held: Array = self._slot_of_row.values[rows] != NONE
        return held

    def nearest(self, query: Array, count: int, visible: Array) -> Array:
        """The visible rows whose vectors have the highest inner product with the query."""
        import faiss

        faiss.omp_set_num_threads(1)  # It holds for the calling thread only.
        sought, hidden = self._rounded(query[None]), len(visible) - int(np.count_nonzero(visible))
        if hidden <= count:  # It is quicker to find a few too many than to test every row.
            _, slots = self._index.search(sought, count + hidden)
        else:
            bitmap = np.packbits(visible.take(self._row_of_slot.values, mode="clip"), bitorder="little")
            selector = faiss.IDSelectorBitmap(bitmap)
            _, slots = self._index.search(sought, count, params=faiss.SearchParameters(sel=selector))
        rows = self._row_of_slot.values[slots[slots != NONE]]
        nearest: Array = rows[visible.take(rows, mode="clip")][:count]
        return nearest

    def vectors(self, rows: Array) -> tuple[Array, Array]:
        """The rows' vectors, approximate if quantised, and a mask of the rows that have one."""
        vectors, held = self._codes(rows)
        if self.quantised:
            vectors = vectors.astype(np.float32)
            vectors *= np.float32(1 / self._scale)
        vectors[~held] = 0
        return vectors, held

    def products(self, query: Array, rows: Array) -> Array:
        """The query's inner product with each row's vector, or 0. For a few rows it beats ``nearest``."""
        codes, held = self._codes(rows)
        # With ``@``, BLAS would wake its threads for this size, and they spin for long afterwards.
        products: Array = np.einsum("ij,j->i", codes, query) * held / self._scale
        return products

    def _codes(self, rows: Array) -> tuple[Array, Array]:
        import faiss

        slots = self._slot_of_row.values[rows]
        # A view of FAISS's own memory, good until the next add. ``reconstruct_batch`` is slower.
        memory = faiss.rev_swig_ptr(self._index.codes.data(), len(self) * self._index.code_size)
        codes = memory.reshape(len(self), -1).take(np.maximum(slots, 0), axis=0)
        if self.quantised:
            codes ^= 128
        return codes.view(np.int8 if self.quantised else np.float32), slots != NONE

    def _rounded(self, vectors: Array) -> Array:
        if not self.quantised:
            return vectors
        scaled: Array = vectors * np.float32(self._scale)
        np.clip(np.rint(scaled, out=scaled), -127, 127, out=scaled)
        return scaled
