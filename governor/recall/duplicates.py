"""Keeps passages that say nearly the same from crowding out the others."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from library_of_context.core.values import to_bytes
from library_of_context.governor.recall.query import Ranked

SAME_WORDS = 0.75
"""Two passages are near-duplicates if they share this fraction of their words."""
KEYS = 2
GROUPS_PER_KEY = 4
"""The most groups indexed under one word. A commoner word, such as a log prefix, does not help."""

_BLURRED = bytes.maketrans(b"0123456789.,;:!?", b" " * 16)


@dataclass(slots=True, eq=False)
class _Group:
    words: frozenset[bytes]
    best: Ranked
    newest_at: int | None = None
    """The index in ``kept`` of the group's newest other member."""


class DuplicateFilter:
    """Sorts passages into those to show first and their near-duplicates. Add passages best first.

    Of passages that differ only in a word or in their numbers, two are ``kept``: the best, and the newest,
    which has the current value if a figure was changed. The others are ``repeats``.
    """

    def __init__(self) -> None:
        self.kept: list[Ranked] = []
        self.repeats: list[Ranked] = []
        self._groups_of_repeats: list[_Group] = []
        self._groups: defaultdict[bytes, list[_Group]] = defaultdict(list)
        self._by_words: dict[frozenset[bytes], _Group] = {}

    def add(self, ranked: Ranked) -> None:
        """Near-duplicates almost surely share their longest words, so only those are looked up.

        A new group is filed under the longest that still have room. So a passage is compared with a bounded
        number of groups, however many were kept.
        """
        words = frozenset(ordered := _words(ranked.passage.text))
        if group := self._by_words.get(words):
            return self._join(group, ranked)
        with_room: list[list[_Group]] = []
        compared: set[_Group] = set()
        for key in dict.fromkeys(sorted(ordered, key=len)[::-1]):
            for group in (filed := self._groups[key]):
                if group not in compared and _alike(words, group.words):
                    return self._join(group, ranked)
                compared.add(group)
            if len(filed) < GROUPS_PER_KEY:
                with_room.append(filed)
                if len(with_room) == KEYS:
                    break
        group = _Group(words, ranked)
        for filed in with_room:
            filed.append(group)
        if words:
            self._by_words[words] = group
        return self.kept.append(ranked)

    def variants(self) -> Iterator[Ranked]:
        """The repeats that differ from all others in a number or a word, and so are facts of their own.

        Each scores lower the more of its group came before it, so a long log leaves room for other passages.
        """
        seen = {_wording(ranked) for ranked in self.kept} if self.repeats else set()
        counts = Counter[_Group]()
        for ranked, group in zip(self.repeats, self._groups_of_repeats, strict=True):
            if (wording := _wording(ranked)) not in seen:
                seen.add(wording)
                counts[group] += 1
                yield ranked._replace(score=ranked.score - math.log1p(counts[group]))

    def _join(self, group: _Group, ranked: Ranked) -> None:
        if group.newest_at is None:
            group.newest_at = len(self.kept)
            self.kept.append(ranked)
            return
        other = self.kept[group.newest_at]
        if _age(ranked) > max(_age(other), _age(group.best)):
            self.kept[group.newest_at], ranked = ranked, other
        self.repeats.append(ranked)
        self._groups_of_repeats.append(group)


def _alike(ours: frozenset[bytes], theirs: frozenset[bytes]) -> bool:
    common = len(ours & theirs)
    return common >= SAME_WORDS * (len(ours) + len(theirs) - common)


def _words(text: str) -> list[bytes]:
    """Splits into words as bytes, because ``bytes.translate`` is ten times as fast as ``str.translate``."""
    return to_bytes(text.lower().replace("，", " ").replace("。", " ")).translate(_BLURRED).split()


def _wording(ranked: Ranked) -> str:
    return " ".join(ranked.passage.text.lower().split()).rstrip(".!")


def _age(ranked: Ranked) -> tuple[int, int]:
    return ranked.passage.at_micros, ranked.passage.order
