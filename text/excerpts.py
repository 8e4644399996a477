"""Which lines of a long text to show.

A line earns its place by sharing rare words with the task, by reporting a failure, by being unlike the
lines around it in a repetitive log, or by holding a name that the model would otherwise not see. The
second and third matter because a user who asks why a job died does not know which words the log used.
"""

import bisect
import heapq
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import TypeAlias

from library_of_context.text.english import STOP_WORDS

Span: TypeAlias = tuple[int, int]

HEAD_SHARE, TAIL_SHARE = 0.2, 0.15
LINE_CHARACTERS = 90
"""A longer line is taken in pieces, so that one line of JSON can be excerpted too."""
LAST_PIECE_CHARACTERS = 130
"""The end of a line stays with what comes before it. Alone it could be a bare name."""
GAP_TOKENS = 12
"""What it costs to say which lines are omitted."""
ELLIPSIS_TOKENS = 2
MOST_CLUES = 64
MOST_MATCHES = 400
MOST_LINES_FOR_NAMES = 5_000
"""In more lines than this, names are a log's serial numbers."""

_PIECE = rf"[^\n]{{1,{LINE_CHARACTERS}}}"
_LAST_PIECE = rf"[^\n]{{1,{LAST_PIECE_CHARACTERS}}}(?:\n|\Z)"
_LINE = re.compile(rf"\n|{_LAST_PIECE}|[^\n]{{40,{LINE_CHARACTERS}}}(?:[.,;] |[,。])|{_PIECE} |{_PIECE}")
_CLUE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{2}|[^\W\u3040-\u30ff\u3400-\u9fff]{3,}")
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ed|es|s)$")
_WORD = re.compile(r"\w{4,64}", re.ASCII)
_NAME_LIKE = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]|[A-Za-z]\d|\d[A-Z]|\d{5}")
_ALARMS = (
    "fatal",
    "panic",
    "traceback",
    "exception",
    "error",
    "fail",
    "critical",
    "killed",
    "denied",
    "abort",
)
_NO_DIGITS = str.maketrans("", "", "0123456789abcdef")  # Hexadecimal too.


def clues(*texts: str) -> tuple[str, ...]:
    """What to look for, from the texts that state the task, the most telling text first."""
    ends = (text if len(text) < 2000 else f"{text[-1000:]} {text[:1000]}" for text in texts)
    words = (word for text in ends for word in _CLUE.findall(text.lower()) if word not in STOP_WORDS)
    return tuple(dict.fromkeys(_ENDING.sub("", word) for word in words))[:MOST_CLUES]


def names(text: str) -> set[str]:
    """Identifiers, codes and long numbers: what a model can only copy, and so has to see."""
    return set(filter(_NAME_LIKE.search, set(_WORD.findall(text))))


def excerpt(text: str, task: Sequence[str], tokens: int, count: Callable[[str], int]) -> list[Span]:
    """As much as the tokens allow: head, tail, the lines that bear on the task, then those nearby."""
    choice = _Choice(text, count, GAP_TOKENS)
    last = len(choice.lines) - 1
    if last < 0 or not choice.take(0, tokens * 0.6):
        return _ends_only(text, tokens - GAP_TOKENS, count)
    choice.take_run(range(last), tokens * HEAD_SHARE)
    choice.take(last, tokens * 0.75)
    choice.take_run(range(last, 0, -1), tokens * (HEAD_SHARE + TAIL_SHARE))

    ranked = _telling_lines(text, choice.lines, task)[: tokens // 4]
    half = (choice.spent + tokens) / 2
    telling = [n for rank, n in enumerate(ranked) if choice.take(n, half if rank else tokens)]
    choice.take_names(set(), (choice.spent + 3 * tokens) / 4)
    for n in (*(n + step for step in (1, -1) for n in telling), *ranked):
        if 0 <= n <= last:
            choice.take(n, tokens)
    choice.take_run(range(last), (choice.spent + tokens) / 2)
    choice.take_run(range(last, 0, -1), tokens)
    choice.take_run(range(last), tokens)
    return choice.spans()


def gist(
    text: str, shown: Set[str], head_tokens: int, tokens: int, count: Callable[[str], int]
) -> list[Span]:
    """As little as will do for an old text: its start, a failure, and the lines with names not ``shown``."""
    choice = _Choice(text, count, ELLIPSIS_TOKENS)
    if not choice.lines or not choice.take(0, tokens):
        return _ends_only(text, head_tokens, count)
    choice.take_run(range(len(choice.lines)), head_tokens)
    for n in _telling_lines(text, choice.lines, ())[:1]:
        choice.take(n, tokens)
    choice.take_names(shown, tokens)
    return choice.spans()


class _Choice:
    """Lines taken so far, and what they cost with a mark for each gap."""

    def __init__(self, text: str, count: Callable[[str], int], gap_tokens: int) -> None:
        self._text, self._count, self._gap_tokens = text, count, gap_tokens
        self.lines = [match.span() for match in _LINE.finditer(text)]
        self._taken: set[int] = set()
        self.spent = gap_tokens

    def take(self, n: int, ceiling: float) -> bool:
        if n not in self._taken:
            joins = (n == 0 or n - 1 in self._taken) + (n == len(self.lines) - 1 or n + 1 in self._taken)
            cost = self._count(self._line(n)) + (1 - joins) * self._gap_tokens
            if self.spent + cost > ceiling:
                return False
            self._taken.add(n)
            self.spent += cost
        return True

    def take_run(self, numbers: Iterable[int], ceiling: float) -> None:
        for n in numbers:
            if not self.take(n, ceiling):
                return

    def take_names(self, shown: Set[str], ceiling: float) -> None:
        """Lines with names not seen yet, those with the most for their length first."""
        if len(self.lines) > MOST_LINES_FOR_NAMES:
            return
        unseen = names(self._text).difference(shown, *(names(self._line(n)) for n in self._taken))
        named = {
            n: found
            for n in range(len(self.lines))
            if (found := unseen.intersection(_WORD.findall(self._line(n))))
        }

        def entry(n: int) -> tuple[float, int]:
            return -len(named[n] & unseen) / (len(self._line(n)) + 4 * self._gap_tokens), n

        queue = sorted(map(entry, named))
        while queue and unseen:
            worth, n = stale = heapq.heappop(queue)
            if entry(n) != stale:
                heapq.heappush(queue, entry(n))
            elif worth and self.take(n, ceiling):
                unseen -= named[n]

    def spans(self) -> list[Span]:
        return _joined(self.lines[n] for n in sorted(self._taken))

    def _line(self, n: int) -> str:
        start, end = self.lines[n]
        return self._text[start:end]


def _ends_only(text: str, tokens: int, count: Callable[[str], int]) -> list[Span]:
    """For an allowance too small for whole lines."""
    head = _longest(len(text), lambda n: count(text[:n]) <= (tokens if tokens < 40 else tokens * 0.6))
    left = tokens - count(text[:head])
    tail = _longest(len(text) - head, lambda n: count(text[len(text) - n :]) <= left) if left > 8 else 0
    return _joined(span for span in ((0, head), (len(text) - tail, len(text))) if span[0] < span[1])


def _longest(available: int, fits: Callable[[int], bool]) -> int:
    lengths = range(1, min(available, 4 * LINE_CHARACTERS) + 1)
    return bisect.bisect_left(lengths, True, key=lambda n: not fits(n))


def _telling_lines(text: str, lines: list[Span], task: Sequence[str]) -> list[int]:
    lower = text.replace("İ", "I").lower()  # That is the one letter that grows when lowered.
    scores: defaultdict[int, float] = defaultdict(float)
    for clue in dict.fromkeys((*task, *_ALARMS)):
        found = list(itertools.islice(_lines_with(clue, lower, lines), MOST_MATCHES))
        if len(found) < MOST_MATCHES and len(found) <= max(1, len(lines) / 3):
            for n in found:
                scores[n] += math.log(len(lines) / len(found))
    if len(lines) > 50:
        shapes = [lower[start:end].translate(_NO_DIGITS) for start, end in lines]
        repeats = Counter(shapes)
        if len(repeats) < len(lines) / 10:
            for n, shape in enumerate(shapes):
                if repeats[shape] <= 3:
                    scores[n] += math.log(len(lines) / repeats[shape])
    return sorted(scores, key=lambda n: (-scores[n], n))


def _lines_with(clue: str, lower: str, lines: list[Span]) -> Iterator[int]:
    at = lower.find(clue)
    while at >= 0:
        n = bisect.bisect_right(lines, (at, math.inf)) - 1
        yield n
        at = lower.find(clue, lines[n][1])


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and joined[-1][1] == start:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
