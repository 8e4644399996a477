"""Validates callers' arguments. Each function returns the value or raises ``InvalidInput``."""

import os
import re
import reprlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

Choice = TypeVar("Choice", bound=str)


class _Short(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        try:
            return super().repr_int(x, level)
        except ValueError:
            return f"a number of over {limits.INTEGER_DIGITS:,} digits"


_SHORT = _Short()
_SHORT.maxstring = _SHORT.maxother = 80
_SHORT.maxlevel = 3


def shown(value: object) -> str:
    """The value as an error quotes it: short, on one line, control characters escaped."""
    return _SHORT.repr(value)


def check_text(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{field} is {shown(value)}; pass a string.")
    if len(value) > limits.RECORD_CHARACTERS:
        raise InvalidInput(
            f"{field} has {len(value):,} characters; the limit is {limits.RECORD_CHARACTERS:,}. Split it."
        )
    return value


def check_words(value: object, field: str) -> str:
    """Text that is not blank."""
    text = check_text(value, field)
    if not text or text.isspace():
        raise InvalidInput(f"{field} is {shown(value)}; pass some text.")
    return text


def check_name(value: object, field: str, longest: int = limits.NAME_CHARACTERS) -> str:
    """An id or a name: one printable line."""
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput(f"{field} is {shown(value)}; pass a string that is not blank.")
    if len(value) > longest:
        raise InvalidInput(f"{field} has {len(value):,} characters; the limit is {longest:,}. Shorten it.")
    if _UNPRINTABLE.search(value):
        raise InvalidInput(f"{field} is {shown(value)}; leave out control characters and broken Unicode.")
    return value


def check_count(value: object, field: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidInput(f"{field} is {shown(value)}; pass a whole number from {least:,} to {most:,}.")
    return value


def check_seconds(value: object, field: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise InvalidInput(f"{field} is {shown(value)}; pass a number of seconds, zero or more.")
    return float(min(value, 10**9))


def check_flag(value: object, field: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"{field} is {shown(value)}; pass true or false.")
    return value


def check_choice(value: object, field: str, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if value == choice:
            return choice
    raise InvalidInput(f"{field} is {shown(value)}; use one of {', '.join(choices)}.")


def check_path(value: object, field: str = "path") -> Path:
    """An absolute path. An empty one is refused, since it usually comes from an unset variable."""
    with suppress(TypeError, UnicodeError):
        if isinstance(value, str | os.PathLike) and (path := os.fsencode(value)) and b"\0" not in path:
            return Path(os.path.expanduser(os.fsdecode(path))).absolute()
    raise InvalidInput(f"{field} is {shown(value)}; pass the path of a folder or a file.")


def check_labels(values: object, field: str = "labels") -> tuple[str, ...]:
    """Distinct ``key:value`` strings, in the order given."""
    if isinstance(values, str | dict) or not isinstance(values, Iterable):
        raise InvalidInput(f"{field} is {shown(values)}; pass a list such as ['topic:billing'].")
    labels: dict[str, None] = {}
    for given in values:
        labels[check_name(given, f"A label in {field}", limits.LABEL_CHARACTERS)] = None
        if len(labels) > limits.LABELS_PER_RECORD:
            raise InvalidInput(f"{field} has too many labels; pass at most {limits.LABELS_PER_RECORD}.")
    for label in labels:
        key, _, value = label.partition(":")
        if not key.strip() or not value:
            raise InvalidInput(f"The label {shown(label)} is not key:value; write it like 'topic:billing'.")
    return tuple(labels)
