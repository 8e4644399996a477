"""Saying which extra an adapter needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from library_of_context.core.errors import Unavailable


class MissingExtra(Unavailable, ImportError):
    """An adapter's framework is not installed, or is too old."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"This adapter cannot import {error.name}. In this project's clone, run: pip install '.[{extra}]'"
        ) from error
