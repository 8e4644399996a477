"""Prepares the charts of a DOCX or PPTX file for anydoc, which writes the data of each as a table.

anydoc shows numbers without their format, moves values up into the place of a missing one, and skips scatter
charts. So each series is rewritten as plain text, with one value for each category.
"""

from lxml import etree

from library_of_context.text.documents.readers import sheets
from library_of_context.text.documents.readers.package import Element, Package, add, attribute, is_on
from library_of_context.text.documents.readers.sheets import Number


def prepare(package: Package, part: str) -> None:
    """Edit the charts to which a part links."""
    for chart in package.linked_xml(part, "chart"):
        from_1904 = is_on(chart.find("{*}date1904"))
        for series in chart.findall(".//{*}ser"):
            _rewrite(series, from_1904)


def _rewrite(series: Element, from_1904: bool) -> None:
    names = ("{*}cat", "{*}val", "{*}xVal", "{*}yVal", "{*}bubbleSize")
    categories, values, xs, ys, sizes = (_points(series.find(name), from_1904) for name in names)
    if ys:  # Each series of a scatter chart has its own x values.
        values = {index: f"({xs.get(index, index + 1)}, {y})" for index, y in ys.items()}
    values |= {index: f"{values.get(index, '')} size {size}" for index, size in sizes.items()}
    etree.strip_elements(series, *names)
    new_categories, new_values = add(series, "cat/strRef/strCache"), add(series, "val/numRef/numCache")
    for index in range(min(max([*categories, *values], default=-1) + 1, sheets.MOST_ROWS)):
        _add_point(new_categories, index, categories.get(index, "") if categories else str(index + 1))
        _add_point(new_values, index, values.get(index, ""))


def _add_point(cache: Element, index: int, text: str) -> None:
    point = add(cache, "pt")
    point.set("idx", str(index))
    add(point, "v").text = text


def _points(source: Element | None, from_1904: bool) -> dict[int, str]:
    """The text of each point, by its index. Categories can have several levels, the innermost first."""
    if source is None:
        return {}
    code = source.findtext(".//{*}formatCode")  # Only numbers have one.
    points: list[tuple[int, str | Number]] = []
    for point in source.iter("{*}pt"):
        value, index = point.findtext("{*}v") or "", int(attribute(point, "idx") or 0)
        if code and sheets.is_number(value):
            format = sheets.number_format(sheets.GENERAL, point.get("formatCode", code))
            points.append((index, Number(value, format, struck=False)))
        else:
            points.append((index, value))
    shown = sheets.shown_numbers(
        (each for _, each in points if isinstance(each, Number)), from_1904=from_1904
    )
    texts: dict[int, str] = {}
    for index, each in points:
        texts[index] = f"{shown[each] if isinstance(each, Number) else each} {texts.get(index, '')}".strip()
    return texts
