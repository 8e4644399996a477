"""Finds a passage again without keeping its text, so that an erased part can be kept out of its file.

White space is ignored, so the passage is still found after it is wrapped or indented differently.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SHORT_CHARACTERS = 40
"""A shorter passage may also occur by chance, inside a word or a line."""
_MIX = np.uint32(2654435761)
_WORD = re.compile("[A-Za-z0-9]{2}")


class Fingerprint(NamedTuple):
    length: int
    total: int
    """A sum over its characters, which can be compared at every position of a long text at once."""
    sha256: str


def of(text: str) -> Fingerprint | None:
    """``None`` if the text is blank."""
    codes, _ = _visible(text)
    return Fingerprint(len(codes), int(_totals(codes)[-1]), _hash(codes)) if len(codes) else None


def find(text: str, wanted: Iterable[Fingerprint]) -> list[tuple[int, int]]:
    """The start and end of each place that has one of these passages. They may overlap."""
    codes, places = _visible(text)
    totals, spans = _totals(codes), []
    for length, total, sha256 in wanted:
        found = [
            (int(places[first]), int(places[first + length - 1]) + 1)
            for first in np.flatnonzero(totals[length:] - totals[:-length] == total).tolist()
            if _hash(codes[first : first + length]) == sha256
        ]
        spans += found if length >= SHORT_CHARACTERS else _likeliest(text, found)
    return spans


def surely_in(text: str, wanted: Iterable[Fingerprint]) -> set[Fingerprint]:
    """Those passages that the text has, and that are too long to be there by chance."""
    long = [each for each in wanted if each.length >= SHORT_CHARACTERS]
    return {each for start, end in find(text, long) if (each := of(text[start:end]))}


def _likeliest(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Those that are whole lines or, if there are none, those that split no word."""

    def is_whole(start: int, end: int) -> bool:
        line_end = found if (found := text.find("\n", end)) >= 0 else len(text)
        return not (text[text.rfind("\n", 0, start) + 1 : start] + text[end:line_end]).strip()

    return [span for span in spans if is_whole(*span)] or [
        span for span in spans if not any(at and _WORD.match(text, at - 1) for at in span)
    ]


def _visible(text: str) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """The code points that are not white space, and their positions."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    places = np.flatnonzero(codes > ord(" "))
    return codes[places], places


def _totals(codes: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """The running sum before each character and after the last, modulo 2**32."""
    mixed = codes * _MIX
    return np.concatenate(([np.uint32(0)], np.cumsum(mixed ^ (mixed >> 15), dtype=np.uint32)))


def _hash(codes: NDArray[np.uint32]) -> str:
    return hashlib.sha256(codes.tobytes()).hexdigest()
