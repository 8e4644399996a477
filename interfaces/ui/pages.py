"""What each page shows. A function reads a visit's parameters, and returns the values for its template."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import urlencode

from library_of_context.core import limits
from library_of_context.core.costs import Cost
from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.notes import Note
from library_of_context.core.validation import check_count, check_name, shown
from library_of_context.governor import briefs
from library_of_context.governor.request_log.reader import PastRequest
from library_of_context.governor.thread_reader import ThreadReader
from library_of_context.interfaces.library import LibraryOfContext
from library_of_context.interfaces.ui.chart import Chart, sections_of
from library_of_context.interfaces.ui.request_parts import parts_of

ROWS = 50
CHART_REQUESTS = 100
RECORD_CHARACTERS = 100_000
"""How much of a long record one page shows."""

Values: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Visit:
    """One request for a page."""

    opened: LibraryOfContext
    """The library in the namespace that the command was started for."""
    parameters: Mapping[str, str]

    @property
    def namespace(self) -> str:
        return self.text("namespace") or self.opened.namespace

    @cached_property
    def library(self) -> LibraryOfContext:
        return self.opened.in_namespace(self.namespace)

    @cached_property
    def reader(self) -> ThreadReader:
        return ThreadReader(self.library.engine.store, self.library.namespace)

    @property
    def thread(self) -> str | None:
        return self.text("thread")

    def text(self, name: str) -> str | None:
        return self.parameters.get(name) or None

    def name(self, name: str) -> str:
        return check_name(self.parameters.get(name, ""), name)

    def number(self, name: str, least: int = 0) -> int | None:
        if (text := self.text(name)) is None:
            return None
        if not (text.isascii() and text.isdecimal() and len(text) < 20):
            raise InvalidInput(f"{name} is {shown(text)}; pass a whole number.")
        return check_count(int(text), name, least, limits.LAST_POSITION)

    def link(self, page: str, /, **parameters: object) -> str:
        """A relative address. Parameters that are ``None`` are left out."""
        parameters = {"namespace": self.text("namespace")} | parameters
        query = urlencode({name: value for name, value in parameters.items() if value is not None})
        return f"./{page}?{query}" if query else f"./{page}"

    def version(self, page: str) -> str:
        """A value that changes when the page should be read again. An erasure changes it for every page."""
        follows_thread = page in ("thread", "events")
        return self.reader.version(self.thread if follows_thread else None, writes=page == "threads")


def threads(visit: Visit) -> Values:
    offset = visit.number("offset") or 0
    found = visit.reader.summaries(offset, ROWS + 1)
    costs = {each.thread: each for each in visit.reader.costs(None)}
    others = [] if found else [each.name for each in visit.library.namespaces(limit=5) if each.threads]
    total = sum((each.cost for each in costs.values()), Cost())
    has_records = not found and bool(visit.library.gather(limit=1, preview_characters=1))
    return _paged(found, offset) | {
        "costs": costs,
        "total": total,
        "others": others,
        "has_records": has_records,
    }


def thread(visit: Visit) -> Values:
    """It reads a fixed number of entries, however long the thread is."""
    name, reader, asked = visit.name("thread"), visit.reader, visit.number("request", 1)
    total, numbers = reader.cost(name)
    if not numbers and asked is None:
        return {"total": None}
    past = reader.past(name, asked)
    number = past.logged.number
    first, last = numbers.start or number, max(numbers.stop - 1, number)
    end = last - (last - number) // CHART_REQUESTS * CHART_REQUESTS
    start = max(first, end - CHART_REQUESTS + 1)
    same, rest = parts_of(past.saved, past.prefix_tokens) if past.saved else ([], [])
    return {
        "total": total,
        "chart": Chart.of(reader.entries(name, range(start, end + 1))),
        "first": first,
        "last": last,
        "is_following": asked is None,
        "request": past.logged,
        "sections": sections_of(past.logged),
        "can_be_read": past.saved is not None,
        "same": same,
        "rest": rest,
        **_reasons(visit, name, past),
    }


def _reasons(visit: Visit, name: str, past: PastRequest) -> Values:
    came, went = past.logged.swapped_in[-ROWS:], past.logged.swapped_out[-ROWS:]
    ids = [*came, *went, *(each.id for each in past.considered)]
    explanation = problem = None
    if record_id := (visit.text("why") or "").strip():
        ids.append(record_id)
        try:
            explanation = visit.reader.explain(name, past, record_id)
        except (NotFound, InvalidInput) as error:
            problem = str(error)
    return {
        "came": came,
        "went": went,
        "listed": past.saved.outcome.desk.listed_ids if past.saved else (),
        "considered": past.considered,
        "previews": {record.id: record for record in visit.reader.previews(name, dict.fromkeys(ids))},
        "explanation": explanation,
        "problem": problem,
    }


def request_body(visit: Visit) -> Values:
    """The parts of the provider's request that ``prepare`` was given or returned."""
    past = visit.reader.past(visit.name("thread"), visit.number("request", 1))
    request = past.request()
    body = {"tools": past.saved and past.saved.tools, "system": request.system, "messages": request.messages}
    return {name: value for name, value in body.items() if value}


def events(visit: Visit) -> Values:
    """Without an offset, the latest events."""
    name, asked = visit.name("thread"), visit.number("offset")
    length = visit.reader.length(name)
    offset = max(length - ROWS, 0) if asked is None else asked
    found = visit.reader.history(name, offset, ROWS + 1, limits.USUAL_PREVIEW_CHARACTERS)
    return _paged(found, offset) | {"length": length, "is_following": asked is None}


def search(visit: Visit) -> Values:
    """Without a query it lists records. Without a choice of thread it looks in the latest one."""
    library, query, label = visit.library, visit.text("q"), visit.text("label")
    names = [summary.id for summary in visit.reader.summaries(0, ROWS)]
    chosen = visit.thread if "thread" in visit.parameters or not query else next(iter(names), None)
    labels, offset = [label] if label else [], visit.number("offset") or 0
    if chosen:
        visit.reader.length(chosen)  # An unknown thread is an error.
    found: list[Any]
    if query:
        found = library.search(query, limit=ROWS // 2, labels=labels, thread_id=chosen)
    else:
        found = library.gather(
            all_of=labels,
            thread_id=chosen,
            limit=ROWS + 1,
            offset=offset,
            preview_characters=limits.USUAL_PREVIEW_CHARACTERS,
        )
    names = [chosen, *names] if chosen and chosen not in names else names
    return _paged(found, offset) | {"query": query, "label": label, "chosen": chosen, "names": names}


def record(visit: Visit) -> Values:
    library, record_id, offset = visit.library, visit.name("id"), visit.number("offset") or 0
    found = library.read(record_id, thread_id=visit.thread, offset=offset, length=RECORD_CHARACTERS + 1)
    versions = library.note_history(record_id) if isinstance(found, Note) else []
    return {
        "record": found,
        "text": found.text[:RECORD_CHARACTERS],
        "onward": offset + RECORD_CHARACTERS if len(found.text) > RECORD_CHARACTERS else None,
        "offset": offset,
        "related": library.traverse(
            record_id, thread_id=visit.thread, preview_characters=limits.USUAL_PREVIEW_CHARACTERS
        ),
        "versions": versions if len(versions) > 1 else [],
        "results": _checked(visit, [found] if isinstance(found, Note) else []),
    }


def notes(visit: Visit) -> Values:
    offset = visit.number("offset") or 0
    found = visit.reader.notes(offset, ROWS + 1)
    return _paged(found, offset) | {"results": _checked(visit, found[:ROWS])}


def brief(visit: Visit) -> Values:
    sections: list[tuple[str, list[Any]]] = []
    for line in visit.reader.brief():
        if line.text.startswith("## "):
            sections.append((line.text.removeprefix("## "), []))
        elif sections:
            sections[-1][1].append(line)
    return {"sections": sections}


def namespaces(visit: Visit) -> Values:
    offset = visit.number("offset") or 0
    return _paged(visit.library.namespaces(limit=ROWS + 1, offset=offset), offset)


def _checked(visit: Visit, found: list[Note]) -> briefs.Results:
    """Runs the checks of current notes, and stores no outcome."""
    due = [(note.id, check) for note in found if note.state == "current" for check in note.checks]
    return briefs.run_checks(visit.library.engine.store, visit.library.namespace, due[: briefs.MOST_CHECKS])


def _paged(found: list[Any], offset: int) -> Values:
    """``found`` has one more than a page if there are more."""
    return {
        "rows": found[:ROWS],
        "back": max(offset - ROWS, 0) if offset else None,
        "onward": offset + ROWS if len(found) > ROWS else None,
    }


PAGES: dict[str, Callable[[Visit], Values]] = {
    page.__name__: page for page in (threads, thread, events, search, record, notes, brief, namespaces)
}
