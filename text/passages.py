"""Text into passages: the spans that are indexed, ranked and recalled.

Boundaries depend on no model. Sizes are in bytes of UTF-8, which track tokens across scripts better
than characters do.
"""

import re

PASSAGE_BYTES = 800

_BREAKS = [
    re.compile(pattern.encode())
    for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|。|！|？|।", r"[,;]\s?|，|、|；", r"\s")
]
_INK = re.compile(rb"\S")


def cut_passages(data: bytes, longest: int = PASSAGE_BYTES) -> list[tuple[int, int]]:
    """Spans in order, each ending at the largest break in its second half. Blank ones are left out."""
    spans, start = [], 0
    while start < len(data):
        left = len(data) - start
        if left <= longest:
            end = len(data)
        else:
            reach = min(longest, left - longest // 4)  # Leaves no scrap for the last passage.
            end = _last_break(data, start + longest // 2, start + reach)
        if _INK.search(data, start, end):
            spans.append((start, end))
        start = end
    return spans


def _last_break(data: bytes, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(data, earliest, latest)]:
            return ends[-1]
    while data[latest] & 0xC0 == 0x80:  # Inside a character.
        latest -= 1
    return latest
