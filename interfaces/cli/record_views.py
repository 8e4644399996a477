"""How hits and listed records look in a terminal: a caption, and the text beneath it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from library_of_context.core.staleness import with_warning
from library_of_context.interfaces.cli import terminal

if TYPE_CHECKING:
    from library_of_context.core.notes import Note
    from library_of_context.core.records import Hit, Record, Related

PREVIEW_LINES = 6


def print_hit(hit: Hit) -> None:
    _print_entry(hit, f"{hit.score:.2f}", hit.table_header, hit.text.strip("\r\n").rstrip())


def print_record(record: Record, lead: str = "") -> None:
    lines = record.text.strip("\r\n").rstrip().split("\n")
    more = " …" if record.truncated or len(lines) > PREVIEW_LINES else ""
    text = "\n".join(lines[:PREVIEW_LINES]).rstrip() + more
    _print_entry(record, lead or record.kind, record.details.get("table_header"), text)


def print_note(note: Note) -> None:
    """Prints the whole note, with its source and any mark."""
    from library_of_context.core.notes import summary_of

    facts = [f"source: {note.source}", *(f"check: {summary_of(check)}" for check in note.checks)]
    if note.cites:
        facts.append(f"cites: {', '.join(note.cites)}")
    lines = [note.text.strip("\r\n").rstrip(), *(f"({terminal.one_line(fact)})" for fact in facts)]
    _print_entry(note, "note", _standing(note), "\n".join(lines))


def warning_for(record: Record) -> str | None:
    """The line to show above a record that no longer holds, or may not."""
    return _warning(record) or _standing(record)


def _warning(found: Hit | Record) -> str | None:
    return with_warning("", found.warning).lstrip() or None


def _standing(record: Record) -> str | None:
    from library_of_context.core.notes import Note, standing_of

    if not isinstance(record, Note) or record.state == "current":
        return None
    if not (mark := record.mark):
        return "[No longer holds: it was withdrawn, or its mark was erased.]"
    when = f"{mark.at.astimezone():%Y-%m-%d %H:%M}" + (f", {mark.author}" if mark.author else "")
    return terminal.one_line(f"[No longer holds: {standing_of(record)} ({when}): {mark.why}]")


def print_related(related: Related) -> None:
    ways = [f"{relation} ->" for relation in related.outgoing]
    ways += [f"<- {relation}" for relation in related.incoming]
    if related.shared_labels:
        ways.append(f"shares {' '.join(related.shared_labels)}")
    print_record(related.record, f"[{'; '.join(ways)}]")


def _print_entry(found: Hit | Record, lead: str, first_line: str | None, text: str) -> None:
    from rich.padding import Padding

    facts = (lead, f"{found.at.astimezone():%Y-%m-%d %H:%M}", found.heading or found.author, *found.labels)
    caption = "  ".join(terminal.one_line(fact) for fact in facts if fact)
    body = "\n".join(filter(None, (_warning(found), first_line, text)))
    console = terminal.console()
    console.print(terminal.plain(found.id, "bold cyan"), "", terminal.plain(caption, "dim"))
    console.print(Padding.indent(terminal.plain(body), 4), "")
