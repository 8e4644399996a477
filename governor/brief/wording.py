"""Records as a brief words them. Every stored string is flattened, and names are quoted, so none can pose."""

import json

from library_of_context.core.briefs import HANDOFF_PARTS, Item, Section, flat
from library_of_context.core.clipping import clipped
from library_of_context.core.note_words import BASES
from library_of_context.core.notes import CheckResult
from library_of_context.core.scopes import LIBRARY_WIDE, TEAM_PREFIX
from library_of_context.core.times import from_micros
from library_of_context.store.briefs import Exchange, Row

_NAME_BYTES = 48
_DETAIL_BYTES = 160
"""For a check's target, and for its note's text, so that neither pushes the reason off the line."""


def note(row: Row, reader_namespace: str) -> Item:
    basis, source = row.details.get("basis"), row.details.get("source")
    label = f"{_stamp(row)} {basis if basis in BASES else 'no basis'}, source {_quoted(source)}"
    if row.namespace == LIBRARY_WIDE:
        label += ", library-wide"
    elif row.namespace != reader_namespace:
        label += f", team {_quoted(row.namespace.removeprefix(TEAM_PREFIX))}"
    return Item(row.id, label, flat(row.text))


def check(row: Row, result: CheckResult, reader_namespace: str) -> Item:
    noted, tested = note(row, reader_namespace), result.check
    test = f"{clipped(flat(tested.kind), _NAME_BYTES)} {_quoted(tested.target, _DETAIL_BYTES)}"
    return Item(row.id, noted.label, f"{clipped(noted.text, _DETAIL_BYTES)} [{test}: {flat(result.reason)}]")


def handoff(row: Row) -> Section:
    """Its parts are all cut before one is left out. An imported handoff may have only its text."""
    parts = {name: text for name in HANDOFF_PARTS if isinstance(text := row.details.get(name), str) and text}
    by = f", by {_quoted(row.author)}" if row.author else ""
    return Section(
        title=f"Last handoff: {_stamp(row)}{by}",
        record_id=row.id,
        items=[Item(row.id, name, flat(text)) for name, text in (parts or {"text": row.text}).items()],
        weight=5,
        enough_bytes=0,
    )


def exchange(ending: Exchange) -> list[Item]:
    return [
        Item(row.id, f"{_stamp(row)} {what} in {_quoted(ending.thread)}", flat(row.text))
        for what, row in (("request", ending.request), ("reply", ending.reply))
        if row
    ]


def _stamp(row: Row) -> str:
    return f"{flat(row.id)} {from_micros(row.at_micros).date()}"


def _quoted(name: object, most_bytes: int = _NAME_BYTES) -> str:
    return (
        json.dumps(clipped(flat(name), most_bytes), ensure_ascii=False)
        if isinstance(name, str)
        else "unknown"
    )
