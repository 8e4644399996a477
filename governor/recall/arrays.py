"""NumPy helpers for the index: a growable array, and lookups."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
NONE = -1
"""The row number that means "no row"."""


class Column:
    """A growable array. ``values`` is a view, which may be stale after the next ``extend``."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._room: Array = np.empty(0, dtype)
        self.values = self._room

    def extend(self, more: Array) -> None:
        length = len(self.values) + len(more)
        if length > len(self._room):
            self._room = np.empty(length + length // 4 + 64, self._room.dtype)
            self._room[: len(self.values)] = self.values
        self._room[len(self.values) : length] = more
        self.values = self._room[:length]


def places(ascending: Array, wanted: Array) -> Array:
    """Where each wanted value is in an ascending array, or ``NONE``."""
    if not len(ascending):
        return np.full(len(wanted), NONE)
    found = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    return np.where(ascending[found] == wanted, found, NONE)


def best(scores: Array, count: int) -> Array:
    """The indexes of the highest scores, unordered."""
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
