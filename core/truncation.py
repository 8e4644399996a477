"""Shortens text to a limit. The ellipsis counts toward the limit."""

import bisect
from collections.abc import Callable

_CUT = "…"


def shortened(text: str, most_characters: int) -> str:
    return text if len(text) <= most_characters else text[: most_characters - len(_CUT)] + _CUT


def clipped(text: str, most_bytes: int) -> str:
    if len(data := text.encode()) <= most_bytes:
        return text
    return data[: most_bytes - len(_CUT.encode())].decode(errors="ignore") + _CUT


def most(available: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to ``available`` that fits, or 0."""
    return bisect.bisect_left(range(1, available + 1), True, key=lambda n: not fits(n))
