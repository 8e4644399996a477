"""Finds where a tool's output reports a failure, as compilers, test runners, shells and APIs do."""

import itertools
import re
from collections.abc import Iterator

_REPORT = re.compile(
    r"""
    (?<![\w.])(?:FAILED|FAILURE|FAIL|FATAL|ERROR|ERR!|PANIC|CRITICAL)(?![\w.]|\ ?=)
    | ^\W{0,8}(?:[\w.]*(?:Error|Exception)|error|fatal|panic):\ \S
    | ^\W{0,8}(?:Traceback\ \(|not\ ok\b|Killed\b|Failed\ to\b|[✗✘✖❌])
    | \ error(?:\ [A-Z]+\d+|\[\w+\]):\  | :\ (?:fatal\ )?error:\  | <tool_use_error>
    | \b[1-9]\d*\ (?:tests?\ )?(?:failed|failures?|failing|errors?)\b
    | (?i:exit(?:ed)?(?:\ with)?[\ _](?:code|status)"?[:=]?\ ?)-?[1-9]
    | :\ (?:command\ not\ found|No\ such\ file|Permission\ denied) | Segmentation\ fault
    | "(?:ok|success)":\ ?false | "status":\ ?"(?i:error|fail) | "errors?":\ ?(?:"[^"]|\{\s*"|\[\s*[{"])
    """,
    re.MULTILINE | re.VERBOSE,
)
_KEYWORDS = (
    *("fatal", "panic", "critical", "segmentation", "killed", "traceback", "fail", "err", "exception"),
    *("exit", "not ok", "not found", "no such", "denied", "false", "✗", "✘", "✖", "❌"),
)
"""Most severe first. Every report has one of these, and finding them is faster than the pattern."""
_MOST_TRIES = 5_000
_REACH = 60
_END_CHARACTERS = 400


def lowered(text: str) -> str:
    """In lower case, with every offset unchanged."""
    return text.replace("İ", "I").lower()


def find_all(word: str, text: str) -> Iterator[int]:
    at = text.find(word)
    while at >= 0:
        yield at
        at = text.find(word, at + len(word))


def failures(text: str, lower: str) -> Iterator[int]:
    """An offset in the first report of each kind, most severe first. ``lower`` is ``lowered(text)``."""
    for keyword in _KEYWORDS:
        for at in itertools.islice(find_all(keyword, lower), _MOST_TRIES):
            reports = _REPORT.finditer(text, max(0, at - _REACH), at + _REACH)
            if any(report.start() <= at < report.end() for report in reports):
                yield at
                break


def reports_failure(text: str) -> bool:
    return next(failures(text, lowered(text)), None) is not None


def ends_report_failure(text: str) -> bool:
    """Whether the start or the end reports a failure. The middle of a text may only mention failures."""
    return bool(_REPORT.search(text, 0, _END_CHARACTERS) or _REPORT.search(text, len(text) - _END_CHARACTERS))
