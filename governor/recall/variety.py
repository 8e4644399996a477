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
KEYS = 2
GROUPS_PER_KEY = 4
"""A word that so many groups are filed under, such as a log's prefix, tells no more of them apart."""

_BLURRED = bytes.maketrans(b"0123456789.,;:!?", b" " * 16)


@dataclass(slots=True, eq=False)
class _Group:
    words: frozenset[bytes]
    best: Ranked
    newest_at: int | None = None
    """Where in ``kept`` the newest other member stands."""


class Variety:
    """Takes passages best first."""

    def __init__(self) -> None:
        self.kept: list[Ranked] = []
        self.repeats: list[Ranked] = []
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

    def _join(self, group: _Group, ranked: Ranked) -> None:
        if group.newest_at is None:
            group.newest_at = len(self.kept)
            self.kept.append(ranked)
            return
        other = self.kept[group.newest_at]
        if _age(ranked) > max(_age(other), _age(group.best)):
            self.kept[group.newest_at], ranked = ranked, other
        self.repeats.append(ranked)


def _alike(ours: frozenset[bytes], theirs: frozenset[bytes]) -> bool:
    common = len(ours & theirs)
    return common >= SAME_WORDS * (len(ours) + len(theirs) - common)


def _words(text: str) -> list[bytes]:
    """As bytes, which translate ten times as fast."""
    return to_bytes(text.lower().replace("，", " ").replace("。", " ")).translate(_BLURRED).split()


def _age(ranked: Ranked) -> tuple[int, int]:
    return ranked.passage.at_micros, ranked.passage.order
