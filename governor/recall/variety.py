"""Keeping near-duplicates from crowding out everything else.

Of passages that say the same but for a word or their numbers, two stay: the best, and the newest, which
is the one that holds if a figure was changed.
"""

from collections import defaultdict
from dataclasses import dataclass

from library_of_context.core.values import to_bytes
from library_of_context.governor.recall.question import Ranked

SAME_WORDS = 0.75
"""The share of two passages' words that they must have in common."""

_BLURRED = bytes.maketrans(b"0123456789.,;:!?", b" " * 16)


@dataclass(slots=True)
class _Group:
    words: set[bytes]
    best: Ranked
    newest_at: int | None = None
    """Where in ``kept`` the newest other member stands."""


class Variety:
    """Takes passages best first."""

    def __init__(self) -> None:
        self.kept: list[Ranked] = []
        self.repeats: list[Ranked] = []
        self._groups: defaultdict[bytes, list[_Group]] = defaultdict(list)

    def add(self, ranked: Ranked) -> None:
        words = set(ordered := _words(ranked.passage.text))
        # Near-duplicates almost surely share one of their longest words, so only those are compared.
        keys = sorted(ordered, key=len)[-2:]
        for key in keys:
            for group in self._groups[key]:
                common = len(words & group.words)
                if common >= SAME_WORDS * (len(words) + len(group.words) - common):
                    return self._join(group, ranked)
        group = _Group(words, ranked)
        for key in keys:
            self._groups[key].append(group)
        return self.kept.append(ranked)

    def _join(self, group: _Group, ranked: Ranked) -> None:
        if group.newest_at is None:
            group.newest_at = len(self.kept)
            self.kept.append(ranked)
            return
        other = self.kept[group.newest_at]
        if _age(ranked) > max(_age(other), _age(group.best)):
            self.kept[group.newest_at], ranked = ranked, other
        self.repeats.append(ranked)


def _words(text: str) -> list[bytes]:
    """As bytes, which translate ten times as fast."""
    return to_bytes(text.lower().replace("，", " ").replace("。", " ")).translate(_BLURRED).split()


def _age(ranked: Ranked) -> tuple[int, int]:
    return ranked.passage.at_micros, ranked.passage.order
