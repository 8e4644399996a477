"""Lays out a brief within a size limit. Every section gets a share, and each item takes one line."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from library_of_context.core.truncation import clipped

HANDOFF_PARTS = ("done", "decided", "open", "next")
LEAST_TEXT_BYTES = 40
"""An item is left out rather than shown with less text than this."""
# Controls, the marks that reorder a line, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Line(NamedTuple):
    text: str
    record_id: str | None = None
    """The record whose words it holds, if any."""
    is_instruction: bool = False
    """True in the section of the owner's standing instructions. Never put such a line in a data fence."""


@dataclass(frozen=True)
class Item:
    """One line of a section. The ``label`` is shown whole, and the ``text`` as far as there is room."""

    record_id: str
    label: str
    text: str

    def line(self, text_bytes: int) -> Line:
        return Line(f"- {self.label}: {clipped(self.text, text_bytes)}", self.record_id)

    def cost(self, text_bytes: int) -> int:
        """An upper bound on the line's size in bytes."""
        label, text = self._sizes
        return label + min(text, max(text_bytes, LEAST_TEXT_BYTES))

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return len(f"- {self.label}: \n".encode()), len(self.text.encode())


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    record_id: str | None = None
    """The record that the title refers to."""
    items: Sequence[Item] = ()
    """Most important first."""
    beyond: int = 0
    """How many more there are than ``items``."""
    command: str = ""
    """The command that lists the items that are left out."""
    skip_flag: str = ""
    """The command's flag, if it has one, for skipping the items that are shown."""
    weight: int = 2
    """The section's share of the space, relative to the others."""
    enough_bytes: int = 240
    """Texts are cut down to this before any item is left out. With 0, room is kept for every item."""
    is_instruction: bool = False

    def frame(self, shown: int) -> tuple[list[Line], list[Line]]:
        """The lines above and below the items."""
        left_out = len(self.items) - shown + self.beyond
        return [Line(f"## {self.title}", self.record_id)], [self._footer(left_out, shown)] if left_out else []

    @cached_property
    def frame_cost(self) -> int:
        """An upper bound on the size of the title and the footer."""
        above, below = self.frame(0)
        return size(
            [*above, self._footer(len(self.items) + self.beyond, len(self.items))] if below else above
        )

    def _footer(self, left_out: int, shown: int) -> Line:
        skip = f" {self.skip_flag}={shown}" if self.skip_flag and shown else ""
        return Line(
            f"{left_out:,} left out: {self.command}{skip}" if self.command else f"{left_out:,} left out."
        )

    def lines(self, room: int) -> list[Line]:
        """``room`` is for the items alone."""
        totals = itertools.accumulate(item.cost(self.enough_bytes) for item in self.items)
        items = self.items[: max(1, sum(total <= room for total in totals))]
        if _cost(items, LEAST_TEXT_BYTES) > room:
            items = []
        fits, fails = LEAST_TEXT_BYTES, room + 1
        while fails - fits > 1:
            middle = (fits + fails) // 2
            fits, fails = (middle, fails) if _cost(items, middle) <= room else (fits, middle)
        above, below = self.frame(len(items))
        lines = [*above, *(item.line(fits) for item in items), *below]
        return [line._replace(is_instruction=self.is_instruction) for line in lines]


def lay_out(sections: Sequence[Section], max_bytes: int, *, fuller_command: str) -> list[Line]:
    """Fits sections into ``max_bytes``.

    If the titles and footers would take half the space, the one ``fuller_command`` replaces their commands.
    """
    closing = []
    if sum(section.frame_cost for section in sections) > max_bytes // 2:
        sections = [replace(section, command="") for section in sections]
        if fuller_command and size(pointer := [Line(f"In full: {fuller_command}")]) <= max_bytes // 3:
            closing = pointer
    left, claims = max_bytes - size(closing), []
    for section in sections:
        if section.frame_cost > left:
            break
        left -= section.frame_cost
        claims.append(section)
    return [*(line for lines in _shared_out(claims, left) for line in lines), *closing]


def _shared_out(sections: Sequence[Section], left: int) -> list[list[Line]]:
    """Gives each section its minimum, in order, and then its share. Unused space goes to the others."""
    reserved = []
    for section in sections:
        choices = [section.items[:1]] if section.enough_bytes else [section.items, section.items[:1]]
        costs = (_cost(items, LEAST_TEXT_BYTES) for items in choices)
        reserved.append(next((cost for cost in costs if cost <= left), 0))
        left -= reserved[-1]
    laid: dict[int, list[Line]] = {}
    weights = sum(section.weight for section in sections)
    wants = [_cost(section.items, left) / section.weight for section in sections]
    for n in sorted(range(len(sections)), key=wants.__getitem__):
        section = sections[n]
        laid[n] = section.lines(reserved[n] + left * section.weight // weights)
        left += section.frame_cost + reserved[n] - size(laid[n])
        weights -= section.weight
    return [laid[n] for n in range(len(sections))]


def _cost(items: Sequence[Item], text_bytes: int) -> int:
    return sum(item.cost(text_bytes) for item in items)


def size(lines: Sequence[Line]) -> int:
    """In bytes, with a line break after each."""
    return sum(len(line.text.encode()) + 1 for line in lines)


def joined(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines)


def instructions_and_data(lines: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    """The lines that a model should follow, and the lines that belong in a data fence."""
    instructions = [line for line in lines if line.is_instruction]
    return instructions, [line for line in lines if not line.is_instruction]


def flat(text: str) -> str:
    """The text on one line, with a slash for each line break, and no terminal control characters."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return _UNSAFE.sub("\ufffd", " / ".join(filter(None, lines)))
