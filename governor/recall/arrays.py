"""Arrays that grow at the end."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
NONE = -1
"""In place of a row where there is none."""


class Column:
    """Appending is cheap on average. ``values`` is a view that the next append may leave behind."""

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
    """The places of the highest scores, in no order."""
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
