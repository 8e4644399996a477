"""Finds where a tool's output reports a failure, as compilers, test runners, shells and APIs do."""

import itertools
import re
from collections.abc import Iterator

_TRANSLATED = (
    *("fehler", "erreur", "errore", "erro", "fout", "błąd", "chyba", "hata", "ошибка", "помилка"),
    *("错误", "錯誤", "失败", "エラー", "失敗", "오류", "실패"),
)
"""How compilers, shells and APIs label an error in other languages."""
_LABEL = f"(?i:error|fatal|panic|{'|'.join(_TRANSLATED)})"
_CROSSES = "✗✘✖✕❌"

_REPORT = re.compile(
    r"""
    # Verdicts and counts.
    (?<![\w.])(?:FAILED|FAILURES?|FAIL|FATAL|ERROR|ERR!|PANIC|CRITICAL|CONFLICT(?=\ \())(?![\w;,]|\.\w|\ ?=)
    | ^\W{0,8}(?:Traceback\ \(|not\ ok\b|Killed\b|Aborted\b|Failed(?:!|\ to\b|\ [\w.]+(?:\(.*\))?\ \[)
        | Failures?(?::\s*$|/Error)|[CROSSES]|×\ \w|●\ .+\ ›\ |\d+\)\ test\ )
    | \b[1-9]\d*\ (?:tests?\ )?(?:fail(?:ed|ures?|ing|$)|errors?)\b
    | (?:\b(?:Failed|Failures|Errors):|^\#\ fail)\ +[1-9]
    | \*\*\*Failed | \b(?i:tests?|build|verification|command)\ (?i:failed)\b | '\ failed\ \(
    # Messages. An indented "error:" is a field in source code.
    | ^\W{0,8}[\w.]*(?:Error|Exception)(?:(?:\ \[\w+\])?:\ \S|\)\ \S) | ^\w+Error$
    | (?:^|:\ |PHP\ )(?i:fatal\ )?LABEL(?:\ [A-Z]+\d+|\[\w+\])?(?:\ ?:\ |：)
    | \ error(?:\ [A-Z]+\d+|\[\w+\]):\  | ^\ +\d+:\d+\ +error\  | ^npm\ error\  | <tool_use_error>
    | ^(?:Error\ (?:in|from|invoking|executing|calling|while)|Exception\ in|An\ error\ occurred)\b
    | ^(?:Could\ not|Cannot|Unable\ to)\ | ^(?:make\S*:\ \*\*\*|curl:\ \(\d|\ !\ \[rejected\])
    | ^\S+\.go:\d+:\d+:\  | \ panicked\ at\  | undefined\ reference\ to | Segmentation\ fault
    | :\ (?i:command\ not\ found|no\ such\ file|permission\ denied) | (?i:timed\ out\ after)\ \d
    # Statuses and fields.
    | (?i:(?:exit(?:ed)?(?:\ with)?|return)[\ _]?(?:code|status)["']?[:=>]?\ ?)-?[1-9]
    | (?:^HTTP/[\d.]+\ |["'](?i:status_?(?:code)?)["']:\ ?)[45]\d\d\b
    | ["'](?:ok|success)["']:\ ?[fF]alse | ["']is_?[eE]rror["']:\ ?[tT]rue | \blevel=(?:error|fatal)
    | ["'](?:status|level)["']:\ ?["'](?i:error|fail|fatal)
    | ["']errors?["']:\ ?(?:["'][^"']|\{\s*["']|\[\s*[{"'])
    """.replace("CROSSES", _CROSSES).replace("LABEL", _LABEL),
    re.MULTILINE | re.VERBOSE,
)
_KEYWORDS = (
    *("fatal", "panic", "critical", "segmentation", "killed", "aborted", "traceback", "fail", *_CROSSES),
    *("×", "●", ") test", "err", "exception", *_TRANSLATED, "exit", "returncode", "not ok", "not found"),
    *("no such", "denied", "false", "conflict", "rejected", "timed out", "undefined ref", ".go:", ": ***"),
    "http/",
)
"""Most severe first. Finding them is faster than the pattern. Without one, only the ends are read."""
_MOST_TRIES = 5_000
_REACH = 80
_END_CHARACTERS = 400
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b)\[[\d;]*[mK]")
_ESCAPED = re.compile(r"\\u([0-9a-fA-F]{4})")


def readable(text: str) -> str:
    """Without a terminal's colours, and with the lines and letters that JSON escaped."""
    text = _COLOUR.sub("", text).replace("\\n", "\n")
    return _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), text)


def lowered(text: str) -> str:
    """In lower case, with every offset unchanged."""
    return text.replace("İ", "I").lower()


def find_all(word: str, text: str) -> Iterator[int]:
    at = text.find(word)
    while at >= 0:
        yield at
        at = text.find(word, at + len(word))


def failures(text: str, lower: str) -> Iterator[int]:
    """An offset in the first report of each kind, most severe first.

    ``text`` is ``readable``, and ``lower`` is ``lowered(text)``.
    """
    for keyword in _KEYWORDS:
        for at in itertools.islice(find_all(keyword, lower), _MOST_TRIES):
            start = max(text.rfind("\n", max(0, at - _REACH), at), at - _REACH, 0)
            end = text.find("\n", at, at + _REACH)
            reports = _REPORT.finditer(text, start, at + _REACH if end < 0 or text[end - 1] in "[{" else end)
            if any(report.start() <= at < report.end() for report in reports):
                yield at
                break


def reports_failure(text: str) -> bool:
    text = readable(text)
    return next(failures(text, lowered(text)), None) is not None


def ends_report_failure(text: str) -> bool:
    """Whether the start or the end reports a failure. The middle of a text may only mention failures."""
    ends = text if len(text) <= 2 * _END_CHARACTERS else f"{text[:_END_CHARACTERS]}…{text[-_END_CHARACTERS:]}"
    return bool(_REPORT.search(readable(ends)))
