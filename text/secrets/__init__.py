"""Finds and replaces keys, tokens and passwords, in time linear in the text.

``forms`` finds those that have a known form, ``places`` those in a URL or a command, ``assignments`` those
after a name, and ``tables`` those under a column's header. ``names`` and ``values`` judge what these find.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from library_of_context.text.secrets import assignments, forms, places, tables
from library_of_context.text.secrets.forms import Secret

__all__ = ["Secret", "find", "map_strings", "marker", "named", "redact", "replace"]

# These start with a plain character, not a repeat, so that a search can skip ahead to it.
_COLOUR = r"(?:\x1b|\\\\{0,7}(?:u001[bB]|x1[bB]|033|e)|\^\[)\[[\d;:]{0,40}[mK]"
_ESCAPED_SPACE = r"\\\\{0,7}+[nrt]"


def find(text: str, name: str = "", asked: str = "") -> list[Secret]:
    """In order, with no overlap.

    ``name`` is that of the field whose value is the whole text, and ``asked`` the call that the text answers.
    """
    plain, gaps, removed = _without_colours(text)
    # Each character of an escaped line break becomes a vertical tab, so that no position moves.
    plain = re.sub(
        _ESCAPED_SPACE, lambda found: (" " if found[0][-1] == "t" else "\v") * len(found[0]), plain
    )
    candidates = [
        *forms.find(plain),
        *places.find(plain),
        *assignments.find(plain, name),
        *tables.find(plain),
    ]
    if asked:
        candidates += assignments.answers(plain, asked)
    merged: list[Secret] = []
    for secret in sorted(candidates, key=lambda secret: secret.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return [
        Secret(kind, start + removed[bisect_right(gaps, start)], end + removed[bisect_left(gaps, end)])
        for kind, start, end in merged
    ]


def marker(secret: Secret) -> str:
    return f"[redacted {secret.kind}]"


def redact(text: str, name: str = "", asked: str = "") -> str:
    """The text with ``[redacted KIND]`` in the place of each secret."""
    return replace(text, find(text, name, asked))


def replace(text: str, found: Sequence[Secret], substitute: Callable[[Secret], str] = marker) -> str:
    pieces, done = [], 0
    for secret in found:
        pieces += [text[done : secret.start], substitute(secret)]
        done = secret.end
    return "".join([*pieces, text[done:]])


def map_strings(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """A JSON value with ``change(text, field_name)`` in the place of each string.

    Encoded media is passed over, since it can look like a key by chance.
    """
    match value:
        case str():
            return change(value, name)
        case list():
            return [map_strings(item, change, own) for _, own, item in named(value, name)]
        case {"type": "base64" | "input_image"}:
            return value
        case dict():
            return {change(key, ""): map_strings(item, change, own) for key, own, item in named(value, name)}
    return value


def named(value: dict[str, Any] | list[Any], name: str) -> Iterator[tuple[str, str, Any]]:
    """Each item after its key and its name. The items of a list have the list's ``name`` as their key.

    The two differ in ``{"name": "API_KEY", "value": ...}`` and in ``["--password", ...]``.
    """
    if isinstance(value, list):
        for before, item in zip([None, *value], value, strict=False):
            follows_flag = isinstance(before, str) and re.fullmatch(r"--[\w-]+", before)
            yield name, str(before) if follows_flag and not str(item).startswith("-") else name, item
        return
    variable = next((value[key] for key in ("name", "key", "Name", "Key") if key in value), None)
    for key, item in value.items():
        yield key, variable if key in ("value", "Value") and isinstance(variable, str) else key, item


def _without_colours(text: str) -> tuple[str, list[int], list[int]]:
    """The plain text, the place in it of each code, and a running total of the codes' lengths from 0."""
    gaps, removed = [], [0]
    for code in re.finditer(_COLOUR, text):
        gaps.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))
    return re.sub(_COLOUR, "", text) if gaps else text, gaps, removed
