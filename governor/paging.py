"""Answers calls of the paging tools within a token limit. Each answer says how to get the rest."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.formats import base
from library_of_context.core.limits import RECORD_CHARACTERS
from library_of_context.core.notes import Note, standing_of
from library_of_context.core.records import Record
from library_of_context.core.staleness import with_warning
from library_of_context.core.truncation import most
from library_of_context.core.validation import check_count, check_name, check_text, check_words, shown
from library_of_context.core.values import Message, to_bytes, to_json_value, well_formed_copy
from library_of_context.governor import queries
from library_of_context.governor.desk import fence
from library_of_context.governor.paging_tools import READ, SEARCH
from library_of_context.governor.thread import GovernedThread
from library_of_context.store import pages, scope
from library_of_context.store.pages import Piece
from library_of_context.text.tokens import count_up_to

SMALLEST_PAGE_TOKENS = 120
MOST_HITS = 20
MATCH_CONTEXT_CHARACTERS = (150, 40, 8)

_PAGING_CALL = re.compile(rf"^[\w.-]*(?:{SEARCH}|{READ})\(", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class _Row:
    """One quote in an answer. ``lead`` is the label that comes before it."""

    lead: str
    text: str
    span: tuple[str, int, int]


@dataclass(frozen=True, slots=True)
class Page:
    rows: Sequence[_Row]
    note: str = ""

    def pieces(self, *, quoted: bool) -> list[Piece]:
        """The answer in pieces: our own words, and each row's text or, with ``quoted``, its span."""
        if not self.rows:
            return [self.note]
        opening, closing = fence.fence(row.lead + row.text for row in self.rows)
        body = [piece for row in self.rows for piece in (f"\n{row.lead}", row.span if quoted else row.text)]
        return [opening, *body, f"\n{closing}\n{self.note}".rstrip()]

    @property
    def text(self) -> str:
        return "".join(map(str, self.pieces(quoted=False)))


Fits = Callable[[Page], bool]


def answer(governed: GovernedThread, given: object, token_limit: int | None) -> Message:
    message_format, count = governed.format, governed.counter.count
    calls = message_format.read(message_format.calling(to_json_value(given, "call")), "call").calls
    if not calls or calls[0].name not in (SEARCH, READ):
        name = shown(calls[0].name) if calls else "no tool"
        raise InvalidInput(f"call names {name}; run_tool answers only {SEARCH} and {READ}.")
    call, limit = calls[0], token_limit or max(governed.budget_tokens // 8, SMALLEST_PAGE_TOKENS)

    def fits(page: Page) -> bool:
        message = message_format.answer(call, page.text)
        assert message
        return base.message_tokens(message, message_format, lambda t: count_up_to(count, t, limit)) <= limit

    try:
        if not isinstance(call.arguments, dict):
            raise InvalidInput("The arguments are not a JSON object.")
        arguments = {name: value for name, value in call.arguments.items() if value is not None}
        page = (_search if call.name == SEARCH else _read)(governed, arguments, fits)
    except (InvalidInput, NotFound) as error:
        page = Page([], str(error))
    if not fits(page):
        page = Page([], "The answer does not fit the limit on this tool's results.")
    text = page.note
    if page.rows:
        with governed.engine.store.writing() as db:
            thread, quoted = governed.ensure(db), (row.span[0] for row in page.rows)
            if scope.all_hold(db, scope.Scope.of(db, governed.namespace, thread), quoted, or_retired=True):
                text = pages.save(db, thread.id, page.pieces(quoted=True))
            else:
                text = "A record has just gone out of reach. Call again."
    result: Message = well_formed_copy(message_format.answer(call, text))
    return result


def _search(governed: GovernedThread, arguments: dict[str, Any], fits: Fits) -> Page:
    query = check_words(arguments.get("query"), "query")
    ranked = queries.ranked(
        governed.engine, governed.namespace, governed.name, query, MOST_HITS, zone=governed.timezone
    )
    # The search call is already stored, and would be its own best match.
    found = [hit.passage for hit in ranked if not _PAGING_CALL.search(hit.passage.text)]
    if not found:
        return Page([], "Nothing matches. Try other words.")
    with governed.engine.store.reading() as db:
        own = {thread for thread, _ in governed.find(db).lineage}

    def page(hits: int, characters: int = RECORD_CHARACTERS) -> Page:
        ordered = fence.in_reading_order(
            fence.Dated(p, fence.day(p, governed.timezone), p.thread in own) for p in found[:hits]
        )
        rows = [
            _Row(lead, text, (p.record_id, p.start, p.start + len(to_bytes(text))))
            for (p, _, _), lead in zip(ordered, fence.leads(ordered, with_ids=True), strict=True)
            for text in (p.text[:characters],)
        ]
        return Page(rows, f"{READ} gives more of any id.")

    if hits := most(len(found), lambda n: fits(page(n))):
        return page(hits)
    return page(1, most(len(found[0].text), lambda n: fits(page(1, n))))


def _read(governed: GovernedThread, arguments: dict[str, Any], fits: Fits) -> Page:
    record_id = check_name(arguments.get("id"), "id").strip("[] ")
    record = queries.read(governed.engine, governed.namespace, governed.name, record_id, filled=False)
    if "pages" in record.details and len(record.text) <= 2 * len(record.details["pages"]):
        return Page([], "That id is an earlier answer of this tool. Repeat the call that it answered.")
    return page_of(record, arguments, fits, governed.timezone)


def page_of(record: Record, arguments: dict[str, Any], fits: Fits, zone: tzinfo | None = None) -> Page:
    """What fits of a record, given any of ``start_line``, ``end_line``, ``offset`` and ``pattern``."""
    first, last, offset = (
        check_count(arguments.get(name, default), name, 0, RECORD_CHARACTERS)
        for name, default in (("start_line", 1), ("end_line", 0), ("offset", 0))
    )
    text = record.text
    start = max(_line_start(text, first), min(offset, len(text)))
    end = _line_start(text, last + 1) if last else len(text)
    if start >= end:
        return Page([], f"Nothing is there. The record ends at line {_line_at(text, len(text) - 1)}.")
    if pattern := check_text(arguments.get("pattern", ""), "pattern"):
        return _matches(record, pattern, start, end, fits)
    return _range(record, start, end, fits, fence.local_day(record.at, zone))


def _range(record: Record, start: int, end: int, fits: Fits, day: str) -> Page:
    text = record.text
    first, lines = _line_at(text, start), _line_at(text, len(text) - 1)
    start_byte = len(to_bytes(text[:start]))

    def page(stop: int) -> Page:
        part = text[start:stop]
        last = first + part.count("\n", 0, len(part) - 1)
        lead = f"{day} [{record.id}] {caption(record)}lines {first}-{last} of {lines}:\n"
        onward = f"start_line={last + 1}" if part.endswith("\n") else f"offset={stop}"
        row = _Row(lead, part, (record.id, start_byte, start_byte + len(to_bytes(part))))
        return Page([row], f"To go on, call again with {onward}." if stop < end else "")

    if fits(whole := page(end)):
        return whole
    stop = start + max(1, most(min(end - start, pages.LONGEST_PAGE // 2), lambda n: fits(page(start + n))))
    # A page that ends with a line has a longer note, so the nearest line's end may not fit.
    line_end = stop
    while (line_end := text.rfind("\n", (start + stop) // 2, line_end)) >= 0:
        if fits(by_lines := page(line_end + 1)):
            return by_lines
    return page(stop)


def _matches(record: Record, pattern: str, start: int, end: int, fits: Fits) -> Page:
    """The matching lines, with as much context around each match as fits."""
    for context in MATCH_CONTEXT_CHARACTERS:
        if fits(
            page := _matches_within(_matching_lines(record, pattern, start, end, context), pattern, fits)
        ):
            break
    return page


def _matches_within(lines: Iterator[tuple[int, _Row]], pattern: str, fits: Fits) -> Page:
    rows, offsets = [], []
    for offset, row in lines:
        offsets.append(offset)
        rows.append(row)
        if len(rows) % 64 == 0 and not fits(Page(rows)):
            break
    if not rows:
        return Page(
            [], f"No line contains {shown(pattern)}. The pattern is plain text, not a regular expression."
        )

    def page(count: int) -> Page:
        return Page(
            rows[:count], f"For more, call again with offset={offsets[count]}." if count < len(rows) else ""
        )

    return page(max(1, most(len(rows), lambda n: fits(page(n)))))


def _matching_lines(
    record: Record, pattern: str, start: int, end: int, context: int
) -> Iterator[tuple[int, _Row]]:
    """Matches plain text only, because a regular expression written by a model could run forever."""
    text = record.text
    wanted = re.compile(
        "|".join(re.escape(part) for part in [pattern, *pattern.split("|")] if part), re.IGNORECASE
    )
    line, byte, counted_to = 1, 0, 0
    while match := wanted.search(text, start, end):
        earliest, latest = max(start, match.start() - context), match.end() + context
        left = text.rfind("\n", earliest, match.start()) + 1 or earliest
        start = right if (right := text.find("\n", match.end(), latest)) >= 0 else min(latest, len(text))
        line, byte = line + text.count("\n", counted_to, left), byte + len(to_bytes(text[counted_to:left]))
        counted_to, part = left, text[left:start]
        yield (
            left,
            _Row(f"{caption(record)}line {line}: ", part, (record.id, byte, byte + len(to_bytes(part)))),
        )


def caption(record: Record) -> str:
    """What a reader must know before a record's text: a note's source, and why it may not hold."""
    words = ""
    if isinstance(record, Note):
        standing = "" if record.state == "current" else f"; no longer holds: {standing_of(record)}"
        words = f"note ({record.basis}; source: {record.source}{standing})"
    elif record.kind in ("file", "part") and record.state != "current":
        words = "(no longer holds: the file was edited or removed)"
    return f"{with_warning(words, record.warning)} ".lstrip()


def _line_start(text: str, line: int) -> int:
    start = 0
    for _ in range(line - 1):
        if not (start := text.find("\n", start) + 1):
            return len(text)
    return start


def _line_at(text: str, offset: int) -> int:
    return 1 + text.count("\n", 0, max(offset, 0))
