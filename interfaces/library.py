"""``LibraryOfContext``: every operation on a namespace. Each checks its arguments and calls a lower layer."""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from library_of_context.core import limits, ranges, settings
from library_of_context.core.erasure import ErasureReport, Selection
from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats import FORMATS
from library_of_context.core.ids import new_id
from library_of_context.core.note_types import (
    BASES,
    CATEGORIES,
    MARKS,
    SHELVES,
    Basis,
    Category,
    MarkName,
    Shelf,
)
from library_of_context.core.notes import (
    Check,
    CheckResult,
    Mark,
    Note,
    check_cites,
    check_short,
    note_from,
)
from library_of_context.core.records import (
    OWN_RELATIONS,
    FormatName,
    Hit,
    Kind,
    LabelCount,
    Record,
    Related,
    ThreadSummary,
)
from library_of_context.core.reports import BackupReport, ExportReport, ImportReport, IngestReport
from library_of_context.core.scopes import (
    LIBRARY_WIDE,
    PROPOSAL_STATUSES,
    TEAM_PREFIX,
    NamespaceSummary,
    Promotion,
    ProposalStatus,
    check_project,
    check_team,
    is_path,
)
from library_of_context.core.times import check_time, check_timezone
from library_of_context.core.validation import (
    check_choice,
    check_count,
    check_flag,
    check_labels,
    check_name,
    check_path,
    check_seconds,
    check_text,
    check_words,
    shown,
)
from library_of_context.governor import briefs, namespaces, queries, sharing
from library_of_context.governor.engine import Engine, EngineHold
from library_of_context.governor.recall.query import Filters
from library_of_context.governor.thread import GovernedThread
from library_of_context.interfaces import transfer
from library_of_context.interfaces.arguments import (
    check_author,
    check_budget,
    check_corrected,
    check_kinds,
    check_micros,
    check_note_labels,
    check_one_selector,
    check_page,
    check_selector,
    check_thread,
    correction_mark,
    refuse_secrets,
)
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.operations import Access, FileArgument, operation
from library_of_context.ops.status import library_status
from library_of_context.producers import texts
from library_of_context.producers.notes import note_checks, project_files, shelf_files, writer
from library_of_context.text.tokens import TokenizerChoice, counter_for
from library_of_context.workers.model import EmbedderChoice

PROTECTED_SHARE = 0.2


class LibraryOfContext:
    """One namespace of a library's file. It is safe to share between threads.

    An argument that is ``None`` is taken from ``LIBRARY_OF_CONTEXT_DB``, ``_NAMESPACE`` or ``_REDIS_URL``.
    Failing that, the file is in the user's data folder, and indexing runs in a thread of this process.
    ``embedder`` is by default the one that the file records. Libraries that a process opens on one file,
    with the same ``redis_url`` and ``embedder``, share one model, and their connections and threads.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        namespace: str | None = settings.DEFAULT_NAMESPACE,
        redis_url: str | None = None,
        embedder: EmbedderChoice = None,
    ) -> None:
        name, file = check_name(settings.namespace(namespace), "namespace"), settings.database_path(path)
        if is_path(name) and not file.exists():
            namespaces.check_namespace(name, None)  # Before opening makes the file.
        self._hold = EngineHold(file, settings.redis_url(redis_url), embedder)
        try:
            self._set_up(self._hold.engine, name, Access.OWNER)
            # A process may have died between committing a note and appending it.
            shelf_files.update(self.engine.store, self.namespace)
        except BaseException:
            self.close()
            raise

    def _set_up(self, engine: Engine, namespace: str, access: Access) -> None:
        self.engine, self.access = engine, access
        self.namespace = namespaces.check_namespace(namespace, engine.store)
        self._flushed = {self.namespace}
        """What ``flush`` waits for: this namespace, and the teams that this object has ingested into."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close without waiting for indexing. The file closes with the last library that has it open."""
        self._hold.release()

    # Namespaces

    def in_namespace(self, name: str) -> "LibraryOfContext":
        """The same library for another namespace, at almost no cost. It needs no closing of its own."""
        return LibraryView(
            self.engine, name if self.access is Access.OWNER else check_project(name), self.access
        )

    @operation(Access.OWNER)
    def namespaces(self, *, limit: int | None = None, offset: int = 0) -> list[NamespaceSummary]:
        """Every namespace of the file, teams included, with its size. The most recently used is first."""
        return namespaces.summaries(
            self.engine.store,
            None if limit is None else check_count(limit, "limit", 1, limits.LAST_POSITION),
            check_count(offset, "offset", 0, limits.LAST_POSITION),
        )

    # Threads

    @operation(files={"tokenizer": FileArgument.NAME_OR_PATH})
    def open_context_governor(
        self,
        thread_id: str,
        *,
        token_budget: int = 12_000,
        recent_token_budget: int | None = None,
        protected_token_budget: int | None = None,
        recall_token_budget: int | None = None,
        tokenizer: TokenizerChoice = None,
        format: FormatName = "openai",
        shared: bool | None = None,
        brief: bool = False,
        timezone: str | None = None,
    ) -> ContextGovernor:
        """Return the governor of a thread, new or stored. The budget covers a request's input only.

        The other budgets are upper limits and need not add up: on recent turns when a desk is rebuilt, on
        protected text, and on what is recalled for each input. ``tokenizer`` is a hub name, a
        ``tokenizer.json``, a tiktoken encoding or a callable. ``shared`` shares the thread or makes it
        private, and ``None`` leaves it as it is. With ``brief``, the desk opens with the namespace's brief.
        ``timezone`` is an IANA name such as ``"Asia/Tokyo"``, for the dates in requests and for "yesterday"
        in questions. The default is the machine's.
        """
        check_count(token_budget, "token_budget", limits.SMALLEST_BUDGET_TOKENS, limits.LARGEST_BUDGET_TOKENS)
        protected = check_budget(protected_token_budget, "protected_token_budget")
        governor = ContextGovernor(
            GovernedThread(
                engine=self.engine,
                namespace=self.namespace,
                name=check_name(thread_id, "thread_id"),
                format=FORMATS[check_choice(format, "format", FORMATS)],
                named_counter=None if tokenizer is None else counter_for(tokenizer),
                budget_tokens=token_budget,
                recent_tokens=check_budget(recent_token_budget, "recent_token_budget"),
                protected_tokens=int(token_budget * PROTECTED_SHARE)
                if protected is None
                else min(protected, token_budget),
                recall_tokens=check_budget(recall_token_budget, "recall_token_budget"),
                brief=check_flag(brief, "brief"),
                timezone=check_timezone(timezone),
            ),
            self.access,
        )
        if shared is not None:
            governor.share(check_flag(shared, "shared"))
        return governor

    @operation()
    def threads(self, *, limit: int = 100, offset: int = 0) -> list[ThreadSummary]:
        """The namespace's threads, the most recently active first."""
        return queries.thread_summaries(self.engine.store, self.namespace, check_page(limit, offset))

    # Records. Each method sees the namespace's shared records, and those of the thread that thread_id names.

    @operation()
    def add(self, text: str, *, labels: Sequence[str] = ()) -> Record:
        """Store any text as a record that the whole namespace can find. Labels are ``key:value`` strings."""
        return texts.add(self.engine.store, self.namespace, check_words(text, "text"), check_labels(labels))

    @operation()
    def read(
        self,
        id: str,
        *,
        thread_id: str | None = None,
        start_line: int = 1,
        end_line: int | None = None,
        offset: int = 0,
        length: int | None = None,
    ) -> Record:
        """A record, whole or in part. An event of a private thread needs its ``thread_id``.

        Lines count from 1 and include ``end_line``. ``offset`` and ``length`` count characters within
        those lines. A file's record is read with the file's text, and its path as ``heading``.
        """
        most = limits.LAST_POSITION
        wanted = (
            check_count(start_line, "start_line", 1, most),
            None if end_line is None else check_count(end_line, "end_line", start_line, most),
            check_count(offset, "offset", 0, most),
            None if length is None else check_count(length, "length", 0, most),
        )
        record = queries.read(self.engine, self.namespace, check_thread(thread_id), check_name(id, "id"))
        return ranges.within(record, *wanted)

    @operation()
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
    ) -> list[Hit]:
        """The best passages of the namespace's shared records and of the named thread, best first.

        A hit has all the ``labels``, and a time from ``since`` up to but not including ``until``.
        Folders, files and marks are found only if ``kinds`` names them.
        """
        return queries.search(
            self.engine,
            self.namespace,
            check_thread(thread_id),
            check_text(query, "query"),
            check_count(limit, "limit", 1, limits.SEARCH_HITS),
            Filters(
                check_labels(labels),
                check_micros(since, "since"),
                check_micros(until, "until"),
                check_kinds(kinds),
            ),
        )

    @operation()
    def gather(
        self,
        *,
        all_of: Sequence[str] = (),
        any_of: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
        limit: int = 20,
        offset: int = 0,
        preview_characters: int | None = None,
    ) -> list[Record]:
        """Current records with every label in ``all_of`` and one in ``any_of``, newest first.

        A file's parts are in order. With ``preview_characters``, a longer text is cut and its record
        marked ``truncated``; with none, records are whole.
        """
        selection = queries.Selection(
            all_of=check_labels(all_of, "all_of"),
            any_of=check_labels(any_of, "any_of"),
            since_micros=check_micros(since, "since"),
            until_micros=check_micros(until, "until"),
            kinds=check_kinds(kinds),
        )
        thread, page = check_thread(thread_id), check_page(limit, offset, preview_characters)
        return queries.select(self.engine.store, self.namespace, thread, selection, page, newest_first=True)

    @operation()
    def timeline(
        self,
        *,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
        limit: int = 20,
        offset: int = 0,
        preview_characters: int | None = None,
    ) -> list[Record]:
        """Current records with all the ``labels``, oldest first. The other arguments are ``gather``'s."""
        selection = queries.Selection(
            all_of=check_labels(labels),
            since_micros=check_micros(since, "since"),
            until_micros=check_micros(until, "until"),
            kinds=check_kinds(kinds),
        )
        thread, page = check_thread(thread_id), check_page(limit, offset, preview_characters)
        return queries.select(self.engine.store, self.namespace, thread, selection, page, newest_first=False)

    @operation()
    def labels(
        self,
        *,
        prefix: str = "",
        kinds: Sequence[Kind] = (),
        thread_id: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[LabelCount]:
        """The labels in use, in order, each with the number of records that ``gather`` finds for it.

        For the values of one key, pass a ``prefix`` such as ``topic:``.
        """
        return queries.labels(
            self.engine.store,
            self.namespace,
            check_thread(thread_id),
            queries.Selection(kinds=check_kinds(kinds)),
            "" if prefix == "" else check_name(prefix, "prefix", limits.LABEL_CHARACTERS),
            check_page(limit, offset),
        )

    @operation()
    def link(
        self, source: str, target: str, *, relation: str = "related_to", thread_id: str | None = None
    ) -> None:
        """Link two records by id, to be read as "source relation target". Repeating changes nothing."""
        if check_name(source, "source") == check_name(target, "target"):
            raise InvalidInput(f"source and target are both {shown(source)}; pass two records' ids.")
        if check_name(relation, "relation").strip().casefold() in OWN_RELATIONS:
            raise InvalidInput(
                f"relation is {shown(relation)}; the library keeps {', '.join(OWN_RELATIONS)} for itself. "
                "Choose another word."
            )
        queries.link(self.engine.store, self.namespace, check_thread(thread_id), source, relation, target)

    @operation()
    def traverse(
        self,
        id: str,
        *,
        thread_id: str | None = None,
        limit: int = 20,
        offset: int = 0,
        preview_characters: int | None = None,
    ) -> list[Related]:
        """The current records one step away: those linked either way, then those that share a label.

        The rarest label comes first. For each label, only the newest 1,000 records are listed.
        """
        thread, page = check_thread(thread_id), check_page(limit, offset, preview_characters)
        return queries.traverse(self.engine.store, self.namespace, thread, check_name(id, "id"), page)

    # Notes, checks and the brief

    @operation(options={"library_wide": Access.ADMINISTER}, files={"checks": FileArgument.CHECKS})
    def note(
        self,
        text: str,
        *,
        shelf: Shelf | None = None,
        source: str,
        basis: Basis,
        author: str | None = None,
        category: Category | None = None,
        cites: Sequence[str] = (),
        checks: Sequence[Check | dict[str, Any]] = (),
        labels: Sequence[str] = (),
        supersedes: str | None = None,
        amends: str | None = None,
        why: str | None = None,
        library_wide: bool = False,
        force: bool = False,
        thread_id: str | None = None,
    ) -> Note:
        """Write a short note. ``source`` is who knows it, and ``author`` who enters it.

        ``supersedes`` or ``amends`` marks an earlier note in the same step, for the reason ``why``. Its
        shelf, category and labels are then the defaults; otherwise the shelf is ``shared``. The
        result's ``similar`` names near-duplicates. ``force`` stores what looks like a key, and
        ``thread_id`` lets ``cites`` name a private thread's events. Only the owner may pass
        ``library_wide``.
        """
        earlier = check_corrected(supersedes, amends, why)
        is_owner = self.access is Access.OWNER
        place = writer.place_of(self.engine.store, self.namespace, earlier).changed(
            shelf=None if shelf is None else check_choice(shelf, "shelf", SHELVES),
            category=None if category is None else check_choice(category, "category", CATEGORIES),
            labels=check_labels(labels),
            library_wide=check_flag(library_wide, "library_wide"),
            is_owner=is_owner,
        )
        if place.library_wide or self.namespace == LIBRARY_WIDE:
            self.access.require(Access.ADMINISTER, "library_wide")
            if place.shelf != "operator":
                raise InvalidInput(
                    f"shelf is {shown(place.shelf)}, and only operator can be library-wide. Use that."
                )
        details: dict[str, Any] = {
            "shelf": place.shelf,
            "category": place.category,
            "source": check_name(source, "source"),
            "basis": check_choice(basis, "basis", BASES),
            "cites": list(check_cites(cites, "cites")),
        }
        attached = note_checks.attach(self.engine.store, self.namespace, checks, is_owner=is_owner)
        note = note_from(
            id=new_id(),
            text=check_short(text, "text"),
            at=datetime.now(UTC),
            author=check_author(author),
            labels=check_note_labels(place.labels, details),
            details=details | {"checks": [asdict(check) for check in attached.checks]},
        )
        corrects = (earlier, correction_mark(note, amends, why)) if earlier else None
        if not check_flag(force, "force"):
            tested = [part for check in note.checks for part in (check.target, check.expected)]
            refuse_secrets("The note", [text, source, author, why, *note.labels, *tested])
        by = writer.Writer(self.namespace, is_owner, check_thread(thread_id))
        return writer.write(
            self.engine.store,
            by,
            note,
            library_wide=place.library_wide,
            corrects=corrects,
            new_folder=attached.new_folder,
            approved=attached.approved,
        )

    @operation()
    def mark(
        self,
        id: str,
        mark: MarkName,
        *,
        why: str,
        successor: str | None = None,
        author: str | None = None,
        force: bool = False,
    ) -> Note:
        """Say that a note no longer holds as written. It stays readable, and is returned with its mark.

        ``successor`` is the note that holds in its place, which only ``resolved`` can do without.
        """
        new = Mark(
            name=check_choice(mark, "mark", MARKS),
            at=datetime.now(UTC),
            why=check_short(why, "why"),
            author=check_author(author),
            successor=None if successor is None else check_name(successor, "successor"),
        )
        if new.successor is None and new.name != "resolved":
            raise InvalidInput(
                f"A note that is {new.name} needs a successor. Name the note that holds now, "
                "or mark this one resolved."
            )
        if not check_flag(force, "force"):
            refuse_secrets("The mark", [why, author])
        by = writer.Writer(self.namespace, self.access is Access.OWNER)
        return writer.mark(self.engine.store, by, check_name(id, "id"), new)

    @operation()
    def notes(
        self,
        *,
        shelf: Shelf | None = None,
        category: Category | None = None,
        labels: Sequence[str] = (),
        limit: int = 20,
        offset: int = 0,
    ) -> list[Note]:
        """The current notes, newest first, with the library-wide ones and those of joined teams."""
        wanted = list(check_labels(labels))
        if shelf is not None:
            wanted.append(f"shelf:{check_choice(shelf, 'shelf', SHELVES)}")
        if category is not None:
            wanted.append(f"category:{check_choice(category, 'category', CATEGORIES)}")
        page = check_page(limit, offset)
        selection = queries.Selection(all_of=wanted, kinds=["note"])
        found = queries.select(self.engine.store, self.namespace, None, selection, page, newest_first=True)
        return [record for record in found if isinstance(record, Note)]

    @operation()
    def note_history(self, id: str) -> list[Note]:
        """Every version of a note, given any of them, with the latest last.

        Each version was current from its own ``at`` until the ``at`` of its mark.
        """
        return writer.history(self.engine.store, self.namespace, check_name(id, "id"))

    @operation()
    def brief(self, *, max_bytes: int = limits.USUAL_BRIEF_BYTES, author: str | None = None) -> str:
        """What to know before starting work, in at most ``max_bytes`` of UTF-8. It runs the notes' checks.

        Failing checks come first, then instructions, the last handoff, open items, decisions and findings.
        The agent shelf is only counted, except for the notes of ``author``.
        """
        return briefs.brief(self.engine.store, self.namespace, max_bytes=max_bytes, author=author)

    @operation()
    def handoff(
        self,
        *,
        done: str = "",
        decided: str = "",
        open: str = "",
        next: str = "",
        author: str | None = None,
        force: bool = False,
    ) -> Record:
        """Write a summary at the end of a piece of work. The next brief shows it.

        ``force`` stores what looks like a key.
        """
        given = {"done": done, "decided": decided, "open": open, "next": next}
        return writer.write_handoff(
            self.engine.store,
            self.namespace,
            {name: check_text(text, name) for name, text in given.items()},
            author=check_author(author),
            force=check_flag(force, "force"),
        )

    @operation()
    def run_checks(self, *, limit: int = limits.CHECKS_AT_A_TIME, offset: int = 0) -> list[CheckResult]:
        """Run a page of the checks of current notes, newest first. A brief runs only the first page."""
        return briefs.page_of_checks(
            self.engine.store,
            self.namespace,
            check_count(limit, "limit", 1, limits.CHECKS_AT_A_TIME),
            check_count(offset, "offset", 0, limits.LAST_POSITION),
        )

    @operation(Access.OWNER)
    def project_folder(self) -> Path | None:
        """Where the namespace's checks run, if anywhere."""
        return project_files.project_folder(self.engine.store, self.namespace)

    @operation(Access.OWNER, files={"path": FileArgument.PATH})
    def set_project_folder(self, path: str | os.PathLike[str] | None) -> None:
        """Run the namespace's checks in this folder, or with ``None`` nowhere. A change revokes approvals."""
        project_files.set_project_folder(self.engine.store, self.namespace, path)

    # Sharing and teams

    @operation()
    def promote(
        self, id: str, *, thread_id: str | None = None, team: str | None = None, author: str | None = None
    ) -> Promotion:
        """Copy a thread's record to its project, or propose any of the namespace's records to a ``team``.

        ``author`` is who promotes it. A team sees nothing until the owner approves. A repeated call
        changes nothing and returns the current status. Forgetting the original erases its copies.
        """
        return sharing.promote(
            self.engine,
            check_project(self.namespace),
            check_thread(thread_id),
            check_name(id, "id"),
            None if team is None else check_team(team),
            check_author(author),
        )

    @operation()
    def teams(self) -> list[str]:
        """The teams that the namespace has joined."""
        return sharing.teams_of(self.engine, self.namespace)

    @operation(Access.OWNER)
    def join_team(self, team: str) -> None:
        """Let the namespace read a team's records and propose its own. A new name creates a team."""
        sharing.join_team(self.engine, check_project(self.namespace), check_team(team))

    @operation(Access.OWNER)
    def leave_team(self, team: str) -> None:
        """Leave a team. Its text is removed from this namespace's desks and stored answers.

        Records that the namespace gave to the team stay there.
        """
        sharing.leave_team(self.engine, self.namespace, check_team(team))

    @operation(Access.OWNER)
    def proposals(
        self,
        *,
        team: str | None = None,
        status: ProposalStatus | None = "proposed",
        limit: int = 20,
        offset: int = 0,
    ) -> list[Promotion]:
        """What any namespace has proposed, oldest first. A ``status`` of ``None`` means every one."""
        return sharing.proposals(
            self.engine,
            None if team is None else check_team(team),
            None if status is None else check_choice(status, "status", PROPOSAL_STATUSES),
            check_count(limit, "limit", 1, limits.PAGE_RECORDS),
            check_count(offset, "offset", 0, limits.LAST_POSITION),
        )

    @operation(Access.OWNER)
    def approve_proposal(self, id: str) -> Promotion:
        """Let the team see a proposal, even one that was withdrawn. Its members find it as ``record_id``."""
        return sharing.approve(self.engine, check_name(id, "id"))

    @operation(Access.OWNER)
    def withdraw_proposal(self, id: str) -> Promotion:
        """Turn a proposal down, or take it back from the team. ``id`` may also be its ``record_id``."""
        return sharing.withdraw(self.engine, check_name(id, "id"))

    # Files

    @operation(options={"prune": Access.ERASE, "team": Access.ADMINISTER}, files={"path": FileArgument.PATH})
    def ingest(
        self,
        path: str | os.PathLike[str],
        *,
        labels: Sequence[str] = (),
        prune: bool = False,
        encoding: str | None = None,
        team: str | None = None,
    ) -> IngestReport:
        """Load a folder, or one file, as parts with these ``labels``. A rerun writes only what changed.

        On return the parts are found by keyword; ``flush`` waits for their vectors. A file that has left
        the folder is kept, unless ``prune`` retires it. ``encoding`` is that of the text files which are not
        Unicode; without it, each one's is guessed. With ``team``, which only the owner may pass, the files go
        into that team's namespace, and its members read them there.
        """
        target = self if team is None else self.in_namespace(TEAM_PREFIX + check_team(team))
        self._flushed |= {target.namespace}
        return transfer.intake(target, path, labels, prune, encoding).run()

    @operation(options={"all_namespaces": Access.ADMINISTER}, files={"path": FileArgument.PATH})
    def export(
        self,
        path: str | os.PathLike[str],
        *,
        threads: Sequence[str] | None = None,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        all_namespaces: bool = False,
    ) -> ExportReport:
        """Write the namespace, private threads included, as JSON Lines. A file at ``path`` is replaced.

        The other arguments narrow it to records in these ``threads``, with all these ``labels``, and in this
        time. Other events of a thread get stand-ins without text, and a part comes with its file. Only the
        owner may pass ``all_namespaces``.
        """
        return transfer.export(self, threads, labels, since, until, all_namespaces).to_file(check_path(path))

    @operation(options={"all_namespaces": Access.ADMINISTER}, files={"path": FileArgument.PATH})
    def import_(self, path: str | os.PathLike[str], *, all_namespaces: bool = False) -> ImportReport:
        """Add what an export, a transcript, or a folder or zip archive of transcripts holds.

        Stored records are not changed, erased ones do not return, and a rerun adds only what is new. A bad
        line is skipped and reported. With ``all_namespaces``, which only the owner may pass, an export
        may write to any namespace and join teams.
        """
        return transfer.import_file(self, path, all_namespaces, lambda records: None)

    @operation(Access.OWNER, files={"path": FileArgument.PATH})
    def backup(self, path: str | os.PathLike[str], *, replace: bool = False) -> BackupReport:
        """Write a verified snapshot of the whole file, every namespace included, while writers go on.

        A file at ``path`` is refused unless ``replace``. ``libctx restore`` puts a backup back.
        """
        from library_of_context.ops import backups

        return backups.back_up(self.engine.store, check_path(path), replace=check_flag(replace, "replace"))

    # Erasure and indexing

    @operation(
        Access.ERASE, options={"all_namespaces": Access.ADMINISTER}, files={"paths": FileArgument.PATHS}
    )
    def forget(
        self,
        ids: Sequence[str] | None = None,
        *,
        threads: Sequence[str] | None = None,
        paths: Sequence[str | os.PathLike[str]] | None = None,
        before: datetime | str | None = None,
        everything: bool = False,
        thread_id: str | None = None,
        kinds: Sequence[Kind] | None = None,
        all_namespaces: bool = False,
        dry_run: bool = False,
    ) -> ErasureReport:
        """Erase for good, with their copies and parts, the namespace's records that one selector names.

        The selectors are ``ids``, whole ``threads``, the ``paths`` of files and folders, all from ``before``
        a time, and ``everything``. ``thread_id`` lets ``ids`` name a private thread's events, or confines
        ``before`` to that thread. If the report has ``leftovers``, each says what to do.

        ``kinds`` narrows ``before`` and ``everything``: ``["event"]`` takes conversations, and spares
        documents and notes. Without it, ``everything`` also erases the namespace's name and takes it out of
        its teams. Only the owner may pass ``all_namespaces``, which applies ``before`` to every namespace.
        """
        from library_of_context.governor import erasure
        from library_of_context.ops import discovery

        selection = Selection(
            ids=tuple(check_name(each, "An id in ids") for each in check_selector(ids, "ids")),
            threads=tuple(
                check_name(each, "A name in threads") for each in check_selector(threads, "threads")
            ),
            paths=tuple(check_path(each, "A path in paths") for each in check_selector(paths, "paths")),
            before=None if before is None else check_time(before, "before"),
            everything=check_flag(everything, "everything"),
            thread_id=check_thread(thread_id),
            kinds=check_kinds(check_selector(kinds, "kinds")),
            all_namespaces=check_flag(all_namespaces, "all_namespaces"),
        )
        check_one_selector(selection)
        dry_run = check_flag(dry_run, "dry_run")
        redis_url = self.engine.redis_url or discovery.redis_url(self.engine.store.path)
        return erasure.forget(self.engine, self.namespace, selection, dry_run=dry_run, redis_url=redis_url)

    @operation()
    def flush(self, timeout: float = 60.0) -> bool:
        """Wait until the namespace is indexed, and say whether it is. Keyword search need not wait."""
        deadline = time.monotonic() + check_seconds(timeout, "timeout")
        done = [self.engine.flush(name, deadline - time.monotonic()) for name in sorted(self._flushed)]
        return all(done)

    @operation()
    def status(self) -> dict[str, Any]:
        """The progress of indexing, the queue, the embedder and any problems, as a dict for JSON."""
        return library_status(self.engine, self.namespace)


class LibraryView(LibraryOfContext):
    """A namespace of an engine that is already open, with the given access. It costs no I/O to make."""

    def __init__(self, engine: Engine, namespace: str, access: Access) -> None:
        self._set_up(engine, namespace, access)

    def close(self) -> None:
        """The engine stays open. Whoever opened it closes it."""
