"""Computes the numbers that Word shows before paragraphs. They are not in the text, but people cite them."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from library_of_context.text.documents.office import value

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_LARGEST_SPELLED = 3999


class Numbering:
    def __init__(self, root: Element) -> None:
        abstract = {each.get("abstractNumId"): each for each in root.findall("abstractNum")}
        self._levels: dict[str, dict[int, Element]] = {}
        self._counts: dict[str, dict[int, int]] = {}
        self._restarts: dict[tuple[str, int], int] = {}
        shared: defaultdict[str | None, dict[int, int]] = defaultdict(dict)
        for instance in root.findall("num"):
            name, base = instance.get("numId", ""), value(instance, "abstractNumId")
            levels = [*abstract.get(base, Element("")).iter("lvl"), *instance.iter("lvl")]
            self._levels[name] = {int(level.get("ilvl", 0)): level for level in levels}
            self._counts[name] = shared[base]  # Lists of one definition count on from each other.
            for override in instance.findall("lvlOverride"):
                if start := value(override, "startOverride"):
                    self._restarts[name, int(override.get("ilvl", 0))] = int(start)

    def next_label(self, name: str, depth: int) -> str:
        """Count one more paragraph of a list, and return its label, such as `4.2` or `(b)`."""
        levels = self._levels.get(name, {})
        if depth not in levels:
            return ""
        counts = self._counts[name]
        following = counts[depth] + 1 if depth in counts else _start(levels[depth])
        counts[depth] = self._restarts.pop((name, depth), following)
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]
        if value(levels[depth], "numFmt") == "bullet":
            return "-"

        def number(placeholder: re.Match[str]) -> str:
            level = levels.get(index := int(placeholder[1]) - 1, Element(""))
            style = value(level, "numFmt") if levels[depth].find("isLgl") is None else "decimal"
            return _spelled(counts.get(index, _start(level)), style or "decimal")

        return re.sub(r"%(\d)", number, value(levels[depth], "lvlText") or "")


def _start(level: Element) -> int:
    return int(value(level, "start") or 1)


def _spelled(number: int, style: str) -> str:
    if style == "none":
        return ""
    if not (style.endswith(("Letter", "Roman")) and 0 < number <= _LARGEST_SPELLED):
        return f"{number:02}" if style == "decimalZero" else str(number)
    if style.endswith("Letter"):
        rounds, letter = divmod(number - 1, 26)
        spelled = chr(ord("a") + letter) * (rounds + 1)
    else:
        spelled = ""
        for numeral, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            spelled += numeral * times
    return spelled.upper() if style.startswith("upper") else spelled
