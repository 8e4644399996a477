"""A shelf as Markdown. Only we start a line: all that a writer gave is indented, and so is literal text."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from library_of_context.core.note_words import Shelf
from library_of_context.core.notes import Mark, Note, given_labels, summary_of
from library_of_context.store.shelves import Entry

# What a terminal would obey, what some readers take for a line's end, and what UTF-8 cannot hold.
_UNSAFE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def opening(namespace: str, shelf: Shelf) -> str:
    return (
        f"# The {shelf} shelf\n\n{_block([('namespace', namespace)])}\n"
        "Oldest first. A note holds unless a later entry with its id marks it. This file is a copy: to\n"
        "change what it says, use `libctx note` and `libctx mark`. If it is edited, it is set aside.\n"
    )


def entry(written: Entry) -> str:
    note = written.note
    if written.occasion == "note" or not note.mark:
        return _note(note)
    if written.occasion == "mark":
        return _mark(note, note.mark)
    return f"\n## {_name(note.id)}: successor named\n\n{_block([('successor', note.mark.successor)])}"


def _note(note: Note) -> str:
    facts = [
        ("source", note.source),
        ("author", note.author),
        ("cites", ", ".join(note.cites)),
        ("labels", ", ".join(given_labels(note))),
        *(("check", summary_of(check)) for check in note.checks),
    ]
    retired = ", no longer holds" if note.state != "current" and not note.mark else ""
    return _section(note.id, f"{note.category}, {note.basis}{retired}", note.at, note.text, facts)


def _mark(note: Note, mark: Mark) -> str:
    facts = [("successor", mark.successor), ("author", mark.author)]
    return _section(note.id, f"marked {mark.name}", mark.at, mark.why, facts)


def _section(id_: str, title: str, at: datetime, text: str, facts: Iterable[tuple[str, str | None]]) -> str:
    quoted = "".join(f"    > {_spelt(line)}\n" for line in re.split("\r?\n", text.strip("\r\n")))
    return f"\n## {_name(id_)}: {title} ({at.astimezone(UTC):%Y-%m-%d %H:%M} UTC)\n\n{quoted}{_block(facts)}"


def _name(id_: str) -> str:
    return re.sub("[^A-Za-z0-9-]", "?", id_)  # An import may bring any id.


def _block(facts: Iterable[tuple[str, str | None]]) -> str:
    return "".join(f"    {name}: {_spelt(value)}\n" for name, value in facts if value)


def _spelt(line: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], line)
