"""Cuts a long text to a few runs of whole lines: its start, its end, and the places that matter most.

A place matters if it reports a failure, shares rare words with the task, or stands out in a repetitive log.
JSON is cut between fields or items instead of between lines.
"""

import bisect
import itertools
import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from library_of_context.core.truncation import most
from library_of_context.text.english import STOP_WORDS
from library_of_context.text.failures import failures, find_all, lowered, readable

Span: TypeAlias = tuple[int, int]

MOST_PLACES = 3
"""Besides the start and the end."""
GAP_TOKENS = 12
"""The cost of the mark that stands for a gap."""
MOST_CLUES = 64
MOST_MATCHES = 400
"""A word that occurs more often than this is too common to be useful."""
LONGEST_JSON = 2_000_000
SHORT_FIELD_CHARACTERS = 100

_CLUE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{2}|[^\W\u3040-\u30ff\u3400-\u9fff]{3,}")
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ed|es|s)$")
_NO_DIGITS = str.maketrans("", "", "0123456789abcdef")  # Hexadecimal too.
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{"\d-])')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|,(?: *\n| ?)')


def clues(*texts: str) -> tuple[str, ...]:
    """The words to look for, from the texts that state the task, the most important text first."""
    ends = (text if len(text) < 2000 else f"{text[-1000:]} {text[:1000]}" for text in texts)
    words = (word for text in ends for word in _CLUE.findall(text.lower()) if word not in STOP_WORDS)
    return tuple(dict.fromkeys(_ENDING.sub("", word) for word in words))[:MOST_CLUES]


def excerpt(text: str, task: Sequence[str], tokens: int, count: Callable[[str], int]) -> list[Span]:
    """The spans to show. With a mark for each gap, they take about ``tokens``."""
    starts, short_fields = _pieces(text, longest=min(max(tokens // 2, 50), 2_000))
    chosen = _Chosen(text, starts, count)
    last = len(starts) - 2
    if last < 0 or not chosen.take(0, tokens):
        return [(0, most(min(len(text), 400), lambda n: count(text[:n]) <= tokens - GAP_TOKENS))]
    chosen.take(last, tokens)
    places = [n for n in _places(text, starts, task) if chosen.take(n, tokens)]
    for n in short_fields:
        chosen.take(n, tokens * 0.6)

    # Each run grows a line at a time, in turn, until the next line of each is too large.
    edges = [range(last + 1), *(side for n in places for side in (range(n, last), range(n, 0, -1)))]
    growing = [iter(edge) for edge in (*edges, range(last, 0, -1))]
    while growing:
        growing = [edge for edge in growing if chosen.take_next(edge, tokens)]
    return chosen.spans()


class _Chosen:
    """The pieces taken so far, and what they cost with a mark for each gap."""

    def __init__(self, text: str, starts: Sequence[int], count: Callable[[str], int]) -> None:
        self._text, self._starts, self._count = text, starts, count
        self._taken = {-1, len(starts) - 1}
        self._spent = GAP_TOKENS

    def take(self, n: int, ceiling: float) -> bool:
        if n not in self._taken:
            new_gaps = 1 - (n - 1 in self._taken) - (n + 1 in self._taken)
            cost = self._count(self._text[self._starts[n] : self._starts[n + 1]]) + new_gaps * GAP_TOKENS
            if self._spent + cost > ceiling:
                return False
            self._taken.add(n)
            self._spent += cost
        return True

    def take_next(self, numbers: Iterator[int], ceiling: float) -> bool:
        n = next((n for n in numbers if n not in self._taken), None)
        return n is not None and self.take(n, ceiling)

    def spans(self) -> list[Span]:
        spans: list[Span] = []
        for n in sorted(self._taken)[1:-1]:
            start = spans.pop()[0] if spans and n - 1 in self._taken else self._starts[n]
            spans.append((start, self._starts[n + 1]))
        return spans


def _pieces(text: str, longest: int) -> tuple[Sequence[int], list[int]]:
    """The start of each piece and the text's end; and the pieces that are a JSON object's short fields."""
    line = re.compile(
        rf"[^\n]{{0,{longest}}}\n|[^\n]{{1,{longest}}}\Z"
        rf"|[^\n]{{{longest // 3},{longest}}}(?:[.,;] |[,。]|\\n)"
        rf"|[^\n]{{1,{longest}}} |[^\n]{{1,{longest}}}"
    )
    if len(text) > LONGEST_JSON or not _JSON_START.match(text):
        return array("q", [0]) + array("q", (match.end() for match in line.finditer(text))), []
    members, outermost = _json_members(text, longest * 2)
    starts = [0]
    for start, end in itertools.pairwise(members):
        too_long = end - start > longest * 2
        starts += [match.end() for match in line.finditer(text, start, end)] if too_long else [end]
    fields = itertools.pairwise(outermost if text.lstrip().startswith("{") else ())
    return starts, [bisect.bisect_left(starts, a) for a, b in fields if b - a <= SHORT_FIELD_CHARACTERS]


def _json_members(text: str, longest: int) -> tuple[list[int], list[int]]:
    """The bounds of fields and items, split further only where one is too long. And the outermost ones."""
    commas: defaultdict[int, list[int]] = defaultdict(list)
    depth = 0
    for token in _JSON_TOKEN.finditer(text):
        first = text[token.start()]
        depth += (first in "[{") - (first in "]}")
        if first == ",":
            commas[depth].append(token.end())
    bounds = [0, len(text)]
    for level in sorted(commas)[:12]:
        within = ((at, bisect.bisect_left(bounds, at)) for at in commas[level])
        bounds = sorted(
            {*bounds, *(at for at, n in within if level == 1 or bounds[n] - bounds[n - 1] > longest)}
        )
    return bounds, sorted({0, *commas[1], len(text)})


def _places(text: str, starts: Sequence[int], task: Sequence[str]) -> list[int]:
    """The piece with the most severe failure, then the best-scoring pieces that are not near a better one."""
    if "\\" in text or "\x1b" in text:
        texts = [readable(text[start:end]) for start, end in itertools.pairwise(starts)]
        text, starts = "".join(texts), [0, *itertools.accumulate(map(len, texts))]
    lower, pieces = lowered(text), len(starts) - 1

    def piece_at(offset: int) -> int:
        return bisect.bisect_right(starts, offset) - 1

    scores: defaultdict[int, float] = defaultdict(float)
    for clue in task:
        found = list(itertools.islice(find_all(clue, lower), MOST_MATCHES))
        if len(found) < MOST_MATCHES and len(matching := set(map(piece_at, found))) <= max(1, pieces / 3):
            for n in matching:
                scores[n] += math.log(pieces / len(matching))
    for n, rarity in _unusual(lower, starts):
        scores[n] += rarity
    failing = list(map(piece_at, failures(text, lower)))
    for n in failing:
        scores[n] += math.log(pieces + 1)

    best = max(scores.values(), default=0)
    ranked = sorted((n for n in scores if scores[n] >= best / 2), key=lambda n: (-scores[n], n))
    places = failing[:1]
    for n in ranked:
        if len(places) < MOST_PLACES and 0 < n < pieces - 1 and all(abs(n - other) > 3 for other in places):
            places.append(n)
    return places


def _unusual(lower: str, starts: Sequence[int]) -> Iterable[tuple[int, float]]:
    """In a log whose lines differ only in their numbers, the few that differ in more."""
    if len(starts) <= 50:
        return ()
    shapes = array("q", (hash(lower[a:b].translate(_NO_DIGITS)) for a, b in itertools.pairwise(starts)))
    repeats = Counter(shapes)
    if len(repeats) >= len(shapes) / 10:
        return ()
    return ((n, math.log(len(shapes) / repeats[s])) for n, s in enumerate(shapes) if repeats[s] <= 3)
