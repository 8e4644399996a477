"""Which lines of a long text to show: its head, its tail, and those that bear on the task.

A line earns its place by sharing rare words with the task, by reporting a failure, or by being unlike
the lines around it in a repetitive log. The last two matter because a user who asks why a job died does
not know which words the log used.
"""

import bisect
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from library_of_context.text.english import STOP_WORDS

Span: TypeAlias = tuple[int, int]

HEAD_SHARE, TAIL_SHARE = 0.2, 0.15
LINE_CHARACTERS = 240
"""A longer line is taken in pieces, so that one line of JSON can be excerpted too."""
GAP_TOKENS = 14
"""What it costs to mark an omission."""
MOST_CLUES = 64
MOST_MATCHES = 400

_LINE = re.compile(
    rf"[^\n]{{0,{LINE_CHARACTERS}}}(?:\n|\Z)|[^\n]{{1,{LINE_CHARACTERS}}}[ ,。]|[^\n]{{{LINE_CHARACTERS}}}"
)
_CLUE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{2}|[^\W\u3040-\u30ff\u3400-\u9fff]{3,}")
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ed|es|s)$")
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


def choose_spans(text: str, task: Sequence[str], tokens: int, count: Callable[[str], int]) -> list[Span]:
    """Spans in order, not touching, that come to about ``tokens`` with a mark for each gap."""
    starts = [match.start() for match in _LINE.finditer(text) if match.end() > match.start()]
    lines = list(itertools.pairwise([*starts, len(text)]))
    chosen: dict[int, Span] = {}
    spent = GAP_TOKENS

    def take(n: int, ceiling: float) -> bool:
        nonlocal spent
        if n in chosen:
            return True
        gaps = 1 - (n == 0 or n - 1 in chosen) - (n == len(lines) - 1 or n + 1 in chosen)
        cost = count(text[slice(*lines[n])]) + gaps * GAP_TOKENS
        if spent + cost > ceiling:
            return False
        chosen[n], spent = lines[n], spent + cost
        return True

    def take_run(numbers: Iterator[int] | range, ceiling: float) -> None:
        for n in numbers:
            if not take(n, ceiling):
                break

    if not lines or not take(0, tokens * 0.6):
        return _ends_only(text, tokens - GAP_TOKENS, count)
    take_run(range(len(lines)), tokens * HEAD_SHARE)
    take(len(lines) - 1, tokens * 0.75)
    take_run(reversed(range(len(lines))), tokens * (HEAD_SHARE + TAIL_SHARE))
    telling = [n for n in _ranked_lines(text, lines, task)[: tokens // 4] if take(n, tokens)]
    for n in (n + step for step in (1, -1, 2) for n in telling):
        if 0 <= n < len(lines):
            take(n, tokens)
    take_run(range(len(lines)), (spent + tokens) / 2)
    take_run(reversed(range(len(lines))), tokens)
    take_run(range(len(lines)), tokens)
    return _joined([chosen[n] for n in sorted(chosen)])


def _ends_only(text: str, tokens: int, count: Callable[[str], int]) -> list[Span]:
    """For an allowance too small for whole lines."""
    head = _longest(len(text), lambda n: count(text[:n]) <= (tokens if tokens < 40 else tokens * 0.6))
    left = tokens - count(text[:head])
    tail = _longest(len(text) - head, lambda n: count(text[len(text) - n :]) <= left) if left > 8 else 0
    return _joined([span for span in ((0, head), (len(text) - tail, len(text))) if span[0] < span[1]])


def _longest(available: int, fits: Callable[[int], bool]) -> int:
    lengths = range(1, min(available, 4 * LINE_CHARACTERS) + 1)
    return bisect.bisect_left(lengths, True, key=lambda n: not fits(n))


def _ranked_lines(text: str, lines: list[Span], task: Sequence[str]) -> list[int]:
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.replace("İ", "I").lower()  # The one letter that grows when lowered.
    scores: defaultdict[int, float] = defaultdict(float)
    for clue in dict.fromkeys((*task, *_ALARMS)):
        found = list(itertools.islice(_lines_with(clue, lower, lines), MOST_MATCHES))
        if 0 < len(found) < MOST_MATCHES and len(found) <= max(1, len(lines) / 3):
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


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and joined[-1][1] == start:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
