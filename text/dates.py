"""Finds the periods of time that a question mentions, in English or as ISO dates.

A period only raises records' scores and never hides one, so a wrong guess costs little.
"""

import calendar
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

Period: TypeAlias = tuple[datetime, datetime]

YEARS_BACK = 10
"""A month with no year is that month of any recent year."""

_DAY = timedelta(days=1)
_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = {"a": 1, "an": 1} | {
    word: n
    for n, word in enumerate("one two three four five six seven eight nine ten eleven twelve".split(), 1)
}
_LOOSE_NUMBERS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7), "some": (2, 7)}
"""The least and the most that each word may mean."""
_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "fortnight": 14, "month": 30, "year": 365}
_NEAR_DAYS = {"day before yesterday": (2, 2), "other day": (1, 7), "yesterday": (1, 1), "last night": (1, 1)}
_NEAR_DAYS |= dict.fromkeys(("today", "this morning", "this afternoon", "this evening"), (0, 0))
"""The least and the most days back."""

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + "|sept"
_COUNT = "|".join([r"\d{1,3}", *_NUMBERS, *_LOOSE_NUMBERS])
_UNIT = "|".join(_UNIT_DAYS)
_NEAR = "|".join(words.replace(" ", r"\s+") for words in _NEAR_DAYS)
_ORDINAL = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_TIMES = re.compile(
    rf"""\b(?:
        (?P<iso>{_YEAR}-\d\d(?:-\d\d)?)
      | (?:(?P<cue>in|of|during|since|last|this|early|late|mid)\W+)?
        (?:(?P<day_first>{_ORDINAL})\s+(?:of\s+)?)? (?P<month>{_MONTH})\b\.?
        (?:\s+(?P<day_last>{_ORDINAL})\b)? (?:,?\s*(?P<month_year>{_YEAR}))?
      | (?:in|of|during)\s+(?P<year>{_YEAR})(?!-)
      | (?P<count>{_COUNT})\s+(?:of\s+)?(?P<unit_ago>{_UNIT})s?\s+(?:ago|back)
      | (?:last|past)\s+(?P<last_count>{_COUNT})\s+(?:of\s+)?(?P<last_units>{_UNIT})s
      | (?P<which>last|past|previous|this)\s+(?P<unit>{_UNIT})
      | (?P<weekday>{"|".join(_WEEKDAYS)})
      | (?P<near>{_NEAR})
    )\b""",
    re.VERBOSE,
)


def periods(text: str, now: datetime) -> list[Period]:
    """Each period as (start, end), end excluded. Days begin at midnight in the zone of ``now``."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    found: list[Period] = []
    for match in _TIMES.finditer(text.lower()):
        try:
            found += _read(match, today)
        except (ValueError, OverflowError):  # No such date.
            continue
    return found


def time_phrases(text: str) -> list[str]:
    """The parts of the text that may name a period, in lower case."""
    return [match[0] for match in _TIMES.finditer(text.lower())]


def _read(match: re.Match[str], today: datetime) -> Iterator[Period]:
    if match["iso"]:
        yield _calendar_period(today, *map(int, match["iso"].split("-")))
    elif match["month"]:
        yield from _named_month(match, today)
    elif match["year"]:
        yield _calendar_period(today, int(match["year"]))
    elif match["count"]:
        unit, (least, most) = _UNIT_DAYS[match["unit_ago"]], _range(match["count"])
        yield today - _DAY * (most * unit + unit // 2), today - _DAY * (least * unit - unit // 2 - 1)
    elif match["last_count"]:
        yield today - _DAY * _UNIT_DAYS[match["last_units"]] * _range(match["last_count"])[1], today + _DAY
    elif match["unit"]:
        yield _relative(match["which"], match["unit"], today)
    elif match["weekday"]:
        day = today - _DAY * ((today.weekday() - _WEEKDAYS.index(match["weekday"]) - 1) % 7 + 1)
        yield day, day + _DAY
    else:
        least, most = _NEAR_DAYS[" ".join(match["near"].split())]
        yield today - _DAY * most, today - _DAY * (least - 1)


def _range(count: str) -> tuple[int, int]:
    if count in _LOOSE_NUMBERS:
        return _LOOSE_NUMBERS[count]
    number = _NUMBERS.get(count) or int(count)
    return number, number


def _named_month(match: re.Match[str], today: datetime) -> Iterator[Period]:
    month = next(n for n, name in enumerate(_MONTHS, 1) if name.startswith(match["month"]))
    ordinal = match["day_first"] or match["day_last"]
    day = int(ordinal.rstrip("stndrh")) if ordinal else None
    if match["month_year"]:
        yield _calendar_period(today, int(match["month_year"]), month, day)
    elif day or match["cue"]:  # On their own, "may" and "march" are other words.
        latest = today.year - (month > today.month or (month == today.month and match["cue"] == "last"))
        for year in range(latest, latest - (1 if match["cue"] in ("last", "this") else YEARS_BACK), -1):
            if (day or 1) <= calendar.monthrange(year, month)[1]:
                yield _calendar_period(today, year, month, day)


def _relative(which: str, unit: str, today: datetime) -> Period:
    if which == "past" or unit in ("day", "fortnight"):
        return today - _DAY * _UNIT_DAYS[unit], today + _DAY
    back = which != "this"
    if unit == "year":
        return _calendar_period(today, today.year - back)
    if unit == "month":
        inside = today.replace(day=1) - _DAY * back
        return _calendar_period(today, inside.year, inside.month)
    monday = today - _DAY * (today.weekday() + 7 * back)
    return monday + _DAY * (5 if unit == "weekend" else 0), monday + _DAY * 7


def _calendar_period(today: datetime, year: int, month: int | None = None, day: int | None = None) -> Period:
    start = datetime(year, month or 1, day or 1, tzinfo=today.tzinfo or UTC)
    days = 1 if day else calendar.monthrange(year, month)[1] if month else 365 + calendar.isleap(year)
    return start, start + _DAY * days
