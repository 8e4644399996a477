"""The brief: one screen of what an agent should know first. It needs a store, but no model or index.

Every stored string is flattened to one line and names are quoted, so stored text cannot imitate a heading.
"""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias, cast

from library_of_context.core import limits, settings
from library_of_context.core.briefs import HANDOFF_PARTS, Item, Line, Section, flat, joined, lay_out
from library_of_context.core.note_types import BASES, Category, CheckKind
from library_of_context.core.notes import NOTE_CHARACTERS, Check, CheckResult
from library_of_context.core.scopes import LIBRARY_WIDE, TEAM_PREFIX
from library_of_context.core.staleness import CHECK_FAILED, with_warning
from library_of_context.core.times import from_micros
from library_of_context.core.truncation import clipped
from library_of_context.core.validation import check_count, check_name
from library_of_context.governor import checks
from library_of_context.store import briefs
from library_of_context.store.briefs import Count, Exchange, Row, SectionName
from library_of_context.store.connection import Connection, Store
from library_of_context.store.scope import Scope

_NAME_BYTES = 48
_DETAIL_BYTES = 160
"""The limit on a check's target and on its note's text, so that the reason still fits on the line."""


MOST_CHECKS = limits.CHECKS_AT_A_TIME
CHECK_SECONDS = 3.0
STANDALONE_CHECK_SECONDS = 30.0
"""The time limit when checks are run on their own, not for a brief."""

_SHORT_LINE_BYTES = 100
"""Instructions and open items are read up to as many lines of this size as a brief can hold."""
_RECENT_PART = 4
"""Decisions and findings are read up to that number divided by this."""
_WHOLE_BYTES = 4 * NOTE_CHARACTERS

Results: TypeAlias = Mapping[tuple[str, Check], CheckResult]
"""Check results, keyed by note id and check."""


def note_line(row: Row, reader_namespace: str) -> Item:
    basis, source = row.details.get("basis"), row.details.get("source")
    label = f"{_stamp(row)} {basis if basis in BASES else 'no basis'}, source {_quoted(source)}"
    if row.namespace == LIBRARY_WIDE:
        label += ", library-wide"
    elif row.namespace != reader_namespace:
        label += f", team {_quoted(row.namespace.removeprefix(TEAM_PREFIX))}"
    return Item(row.id, with_warning(label, CHECK_FAILED if row.check_failed else None), flat(row.text))


def check_line(row: Row, result: CheckResult, reader_namespace: str) -> Item:
    if result.outcome == "failed":  # The section's title says so.
        row = replace(row, check_failed=False)
    noted, tested = note_line(row, reader_namespace), result.check
    test = f"{clipped(flat(tested.kind), _NAME_BYTES)} {_quoted(tested.target, _DETAIL_BYTES)}"
    return Item(row.id, noted.label, f"{clipped(noted.text, _DETAIL_BYTES)} [{test}: {flat(result.reason)}]")


def handoff_lines(row: Row) -> Section:
    """A handoff's section. Parts are shortened before any is dropped. An imported one may have only text."""
    parts = {name: text for name in HANDOFF_PARTS if isinstance(text := row.details.get(name), str) and text}
    by = f", by {_quoted(row.author)}" if row.author else ""
    return Section(
        title=f"Last handoff: {_stamp(row)}{by}",
        record_id=row.id,
        items=[Item(row.id, name, flat(text)) for name, text in (parts or {"text": row.text}).items()],
        weight=5,
        enough_bytes=0,
    )


def open_work_line(row: Row) -> Item:
    left = (f"{name}: {text}" for name in ("open", "next") if (text := row.details.get(name)))
    return Item(row.id, f"{_stamp(row)} by {_quoted(row.author)}", flat("\n".join(left)))


def exchange_lines(ending: Exchange) -> list[Item]:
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


def brief(
    store: Store,
    namespace: str,
    *,
    max_bytes: int = limits.USUAL_BRIEF_BYTES,
    author: str | None = None,
    check_seconds: float = CHECK_SECONDS,
) -> str:
    """The brief as text. ``author`` is the reader, whose own notes on the agent shelf are included."""
    return joined(brief_lines(store, namespace, max_bytes, author, check_seconds))


def brief_of_file(path: Path, namespace: str, max_bytes: int, author: str | None) -> str:
    """Opens only the file. A whole library would also start to index whatever is queued."""
    with closing(Store(path)) as store:
        return brief(store, namespace, max_bytes=max_bytes, author=author)


def brief_lines(
    store: Store, namespace: str, max_bytes: int, author: str | None, check_seconds: float
) -> list[Line]:
    check_name(namespace, "namespace")
    check_count(max_bytes, "max_bytes", limits.SMALLEST_BRIEF_BYTES, limits.LARGEST_BRIEF_BYTES)
    author = None if author is None else check_name(author, "author")
    return checked_contents(store, namespace, max_bytes, author, check_seconds).lines(max_bytes)


def checked_contents(
    store: Store, namespace: str, max_bytes: int, author: str | None, check_seconds: float = CHECK_SECONDS
) -> "Contents":
    """Run the checks, and then read the brief's contents. No transaction is open while the checks run."""
    with store.reading() as db:
        due = due_checks(db, Scope.of(db, namespace))
    results = run_checks(store, namespace, due, check_seconds)
    checks.save(store, namespace, results.values())
    with store.reading() as db:
        reader = Reader(db, Scope.of(db, namespace), store.path, namespace, author)
        return reader.contents(results, max_bytes)


def due_checks(db: Connection, scope: Scope) -> list[tuple[str, Check]]:
    return [(note.id, check) for note, check in _checked(db, scope)]


def run_checks(
    store: Store, namespace: str, due: Sequence[tuple[str, Check]], seconds: float = CHECK_SECONDS
) -> Results:
    return {(made.note_id, made.check): made for made in checks.run(store, namespace, due, seconds=seconds)}


def all_checks_of_file(path: Path, namespace: str) -> list[CheckResult]:
    """Run every check of the namespace, with only the file open."""
    results: list[CheckResult] = []
    with closing(Store(path)) as store:
        while page := page_of_checks(store, namespace, limits.CHECKS_AT_A_TIME, len(results)):
            results += page
    return results


def page_of_checks(store: Store, namespace: str, limit: int, offset: int) -> list[CheckResult]:
    """Runs one page of the namespace's checks, starting with those of the newest notes."""
    with store.reading() as db:
        due = [(note.id, check) for note, check in _checked(db, Scope.of(db, namespace), offset + limit)]
    results = checks.run(store, namespace, due[offset:], seconds=STANDALONE_CHECK_SECONDS)
    checks.save(store, namespace, results)
    return results


@dataclass(frozen=True, slots=True)
class Contents:
    """A brief's sections before any size limit, so that they can be laid out at several sizes."""

    sections: Sequence[Section]
    command: str

    def lines(self, max_bytes: int) -> list[Line]:
        return lay_out(self.sections, max_bytes, fuller_command=self.command)


@dataclass(frozen=True)
class Reader:
    db: Connection
    scope: Scope
    path: Path
    namespace: str
    author: str | None = None

    def contents(self, results: Results, max_bytes: int) -> Contents:
        """Reads the sections. A note that was retired after its check ran is left out, with its result."""
        counts = briefs.counts(self.db, self.scope)
        ran = [
            (note, made)
            for note, check in _checked(self.db, self.scope)
            if (made := results.get((note.id, check)))
        ]
        failing = {note.id: note for note, made in ran if made.outcome == "failed"}
        shelves = _Shelves(self, counts, failing)
        standing = max(1, max_bytes // _SHORT_LINE_BYTES)
        recent = max(1, standing // _RECENT_PART)
        sections = [
            *self._checks(ran, sum(count.checks for count in counts.values())),
            *shelves.instructions(standing),
            *self._handoffs(standing),
            *shelves.category("Open items", "open", standing, weight=2),
            *shelves.category("Recent decisions", "decision", recent, weight=2),
            *shelves.category("Recent findings", "finding", recent, weight=1),
            *shelves.jottings(recent),
        ]
        return Contents(sections, self.command("brief"))

    def command(self, *words: str) -> str:
        """A ``libctx`` command for this library and namespace, or "" if it would not be printable.

        It works in any folder, with this process's environment variables or without them.
        """
        flags = []
        if settings.from_environment("DB") or self.path != settings.database_path():
            flags.append(f"--db={self.path}")
        flags.append(f"--namespace={self.namespace}")
        command = shlex.join(["libctx", *words, *flags])
        return command if command.isprintable() else ""

    def _checks(self, ran: Sequence[tuple[Row, CheckResult]], total: int) -> Iterator[Section]:
        command = self.command("checks")
        for title, outcome, weight in (
            ("Failing checks", "failed", 4),
            ("Checks that could not run", "could_not_run", 1),
        ):
            if items := [
                check_line(note, made, self.namespace) for note, made in ran if made.outcome == outcome
            ]:
                yield Section(title=title, items=items, command=command, weight=weight, enough_bytes=400)
        if unrun := total - len(ran):
            title = f"Checks not run: a brief runs the newest {MOST_CHECKS} of {total:,}"
            yield Section(title=title, beyond=unrun, command=command)

    def _handoffs(self, limit: int) -> Iterator[Section]:
        last = briefs.last_handoff(self.db, self.scope, self.namespace)
        yield from self._ending(last)
        ids = [
            each.id for each in briefs.open_handoffs(self.db, self.namespace) if last and each.id != last.id
        ]
        if others := briefs.by_id(self.db, self.scope, ids[:limit]):
            yield Section(
                title="Left open in other agents' handoffs",
                items=[open_work_line(row) for row in others],
                beyond=len(ids) - len(others),
                command=self.command("gather", "--kind=handoff"),
            )

    def _ending(self, handoff: Row | None) -> Iterator[Section]:
        """How the last piece of work ended."""
        exchange = briefs.last_exchange(self.db, self.scope, self.namespace)
        if handoff:
            yield replace(handoff_lines(handoff), command=self.command("read", handoff.id))
        if exchange and (not handoff or exchange.last_micros > handoff.at_micros):
            gap = (
                "A shared thread went on after it. It"
                if handoff
                else "No handoff was written. The last shared thread"
            )
            yield Section(
                title=f"{gap} ends:",
                items=exchange_lines(exchange),
                command=self.command("threads"),
                enough_bytes=0,
            )
        elif not handoff:
            yield Section(title="No handoff was written.")


@dataclass(frozen=True)
class _Shelves:
    """Builds the sections of notes. A note whose check fails is listed only under the failures."""

    reader: Reader
    counts: Mapping[SectionName, Count]
    failing: Mapping[str, Row]

    def category(self, title: str, name: Category, limit: int, *, weight: int) -> Iterator[Section]:
        reader = self.reader
        notes = briefs.in_section(reader.db, reader.scope, name, limit + len(self.failing))
        if section := self._section(title, name, notes, reader.command("notes", f"--category={name}")):
            yield replace(section, weight=weight, skip_flag="--offset")

    def instructions(self, limit: int) -> Iterator[Section]:
        """The owner's instructions come first. They are dropped rather than cut: half a rule can mislead."""
        reader = self.reader
        others = list(self.category("Instructions from others", "instruction", limit, weight=2))
        notes = briefs.in_section(reader.db, reader.scope, "owner", limit + len(self.failing))
        command = reader.command("notes", "--category=instruction")
        if own := self._section("Standing instructions from the owner", "owner", notes, command):
            # The command lists both sections together, so an offset is right only if there is one.
            skip_flag = "" if others else "--offset"
            yield replace(own, weight=8, enough_bytes=_WHOLE_BYTES, is_instruction=True, skip_flag=skip_flag)
        yield from (replace(section, skip_flag="") if own else section for section in others)

    def jottings(self, limit: int) -> Iterator[Section]:
        reader = self.reader
        notes = briefs.jottings(reader.db, reader.scope, reader.author, limit) if reader.author else []
        if section := self._section("Agent shelf", "agent", notes, reader.command("notes", "--shelf=agent")):
            yield replace(section, weight=1)

    def _section(self, title: str, name: SectionName, notes: Sequence[Row], command: str) -> Section | None:
        total = self.counts.get(name, Count()).notes - sum(
            note.section == name for note in self.failing.values()
        )
        items = [note_line(note, self.reader.namespace) for note in notes if note.id not in self.failing]
        return (
            Section(title=title, items=items, beyond=total - len(items), command=command) if total else None
        )


def _checked(db: Connection, scope: Scope, most: int = MOST_CHECKS) -> list[tuple[Row, Check]]:
    """The checks of the newest notes. A malformed check is kept, and reported as unable to run."""
    pairs = [
        (note, _check(stored))
        for note in briefs.with_checks(db, scope, most)
        for stored in note.details["checks"][:MOST_CHECKS]
    ]
    return pairs[:most]


def _check(stored: object) -> Check:
    fields = stored if isinstance(stored, dict) else {}
    kind, target, expected = (
        value if isinstance(value := fields.get(name), str) else None
        for name in ("kind", "target", "expected")
    )
    return Check(kind=cast(CheckKind, kind or ""), target=target or "", expected=expected)
