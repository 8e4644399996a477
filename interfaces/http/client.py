"""``connect``: the methods of the library and its governors, called on a running server."""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self, TypeVar, cast

from library_of_context.core import limits, settings
from library_of_context.core.erasure import ErasureReport
from library_of_context.core.note_types import Basis, Category, MarkName, Shelf
from library_of_context.core.notes import Check, CheckResult, Note
from library_of_context.core.records import (
    Event,
    FormatName,
    Hit,
    Kind,
    LabelCount,
    Record,
    Related,
    ThreadSummary,
)
from library_of_context.core.reports import ExportReport, ImportReport, IngestReport
from library_of_context.core.request import LoggedRequest, Request
from library_of_context.core.scopes import Promotion
from library_of_context.core.validation import check_name, check_seconds
from library_of_context.core.values import Message
from library_of_context.interfaces.http import wire
from library_of_context.interfaces.http.addresses import socket_path
from library_of_context.interfaces.http.transport import Transport
from library_of_context.text.tokens import TokenizerChoice

Result = TypeVar("Result")


def connect(
    socket: str | os.PathLike[str] | None = None, *, namespace: str | None = settings.DEFAULT_NAMESPACE
) -> "RemoteLibrary":
    """The library that ``libctx serve`` is serving. Raises ``Unavailable`` if nothing answers.

    Without ``socket``, it looks where the governor would listen given the same environment. A
    ``namespace`` of ``None`` means ``LIBRARY_OF_CONTEXT_NAMESPACE``, else ``default``.
    """
    scope = {"namespace": check_name(settings.namespace(namespace), "namespace")}
    return RemoteLibrary(Transport(socket_path(socket)), scope)


class Remote:
    """An object on the server. ``scope`` holds the fields that name it, which go with each of its calls."""

    _prefix: str

    def __init__(self, transport: Transport, scope: dict[str, Any]) -> None:
        self._transport = transport
        self._scope = scope

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The server keeps nothing for a client, so it need not be told."""

    def _flush(self, timeout: float) -> bool:
        return self._call("flush", bool, timeout=check_seconds(timeout, "timeout"))  # JSON has no infinity.

    def _call(self, method: str, returns: type[Result], /, **arguments: object) -> Result:
        body = self._scope | wire.encode_arguments(arguments)
        return cast(Result, wire.decode(returns, self._transport.post(wire.path(self._prefix, method), body)))


class RemoteLibrary(Remote):
    """A ``LibraryOfContext`` without the owner's methods. It is safe to share between threads."""

    _prefix = "library"

    def close(self) -> None:
        self._transport.close()

    def in_namespace(self, name: str) -> "RemoteLibrary":
        """The same library for another namespace. It shares the connections, and needs no closing."""
        return _RemoteView(self._transport, {"namespace": check_name(name, "namespace")})

    def _open_context_governor(self, *, shared: bool | None, **options: object) -> "RemoteGovernor":
        # ``shared`` is sent once. Sent with every call, it would undo ``share(False)``.
        self._call("open_context_governor", object, shared=shared, **options)
        return RemoteGovernor(self._transport, self._scope | wire.encode_arguments(options))

    # Generated from LibraryOfContext by `make generate`. Do not edit.

    def open_context_governor(
        self,
        thread_id: str,
        *,
        token_budget: int = 12000,
        recent_token_budget: int | None = None,
        protected_token_budget: int | None = None,
        recall_token_budget: int | None = None,
        tokenizer: TokenizerChoice = None,
        format: FormatName = "openai",
        shared: bool | None = None,
        brief: bool = False,
        timezone: str | None = None,
    ) -> "RemoteGovernor":
        """Return the governor of a thread, new or stored. The budget covers a request's input only.

        The other budgets are upper limits and need not add up: on recent turns when a desk is rebuilt, on
        protected text, and on what is recalled for each input. ``tokenizer`` is a hub name, a
        ``tokenizer.json``, a tiktoken encoding or a callable. ``shared`` shares the thread or makes it
        private, and ``None`` leaves it as it is. With ``brief``, the desk opens with the namespace's brief.
        ``timezone`` is an IANA name such as ``"Asia/Tokyo"``, for the dates in requests and for "yesterday"
        in questions. The default is the machine's.
        """
        return self._open_context_governor(
            thread_id=thread_id,
            token_budget=token_budget,
            recent_token_budget=recent_token_budget,
            protected_token_budget=protected_token_budget,
            recall_token_budget=recall_token_budget,
            tokenizer=wire.absolute_if_file(tokenizer),
            format=format,
            shared=shared,
            brief=brief,
            timezone=timezone,
        )

    def threads(self, *, limit: int = 100, offset: int = 0) -> list[ThreadSummary]:
        """The namespace's threads, the most recently active first."""
        return self._call("threads", list[ThreadSummary], limit=limit, offset=offset)

    def add(self, text: str, *, labels: Sequence[str] = ()) -> Record:
        """Store any text as a record that the whole namespace can find. Labels are ``key:value`` strings."""
        return self._call("add", Record, text=text, labels=labels)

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
        return self._call(
            "read",
            Record,
            id=id,
            thread_id=thread_id,
            start_line=start_line,
            end_line=end_line,
            offset=offset,
            length=length,
        )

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
        return self._call(
            "search",
            list[Hit],
            query=query,
            limit=limit,
            labels=labels,
            since=since,
            until=until,
            kinds=kinds,
            thread_id=thread_id,
        )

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
        return self._call(
            "gather",
            list[Record],
            all_of=all_of,
            any_of=any_of,
            since=since,
            until=until,
            kinds=kinds,
            thread_id=thread_id,
            limit=limit,
            offset=offset,
            preview_characters=preview_characters,
        )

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
        return self._call(
            "timeline",
            list[Record],
            labels=labels,
            since=since,
            until=until,
            kinds=kinds,
            thread_id=thread_id,
            limit=limit,
            offset=offset,
            preview_characters=preview_characters,
        )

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
        return self._call(
            "labels",
            list[LabelCount],
            prefix=prefix,
            kinds=kinds,
            thread_id=thread_id,
            limit=limit,
            offset=offset,
        )

    def link(
        self, source: str, target: str, *, relation: str = "related_to", thread_id: str | None = None
    ) -> None:
        """Link two records by id, to be read as "source relation target". Repeating changes nothing."""
        self._call("link", object, source=source, target=target, relation=relation, thread_id=thread_id)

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
        return self._call(
            "traverse",
            list[Related],
            id=id,
            thread_id=thread_id,
            limit=limit,
            offset=offset,
            preview_characters=preview_characters,
        )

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
        return self._call(
            "note",
            Note,
            text=text,
            shelf=shelf,
            source=source,
            basis=basis,
            author=author,
            category=category,
            cites=cites,
            checks=checks,
            labels=labels,
            supersedes=supersedes,
            amends=amends,
            why=why,
            library_wide=library_wide,
            force=force,
            thread_id=thread_id,
        )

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
        return self._call(
            "mark", Note, id=id, mark=mark, why=why, successor=successor, author=author, force=force
        )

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
        return self._call(
            "notes", list[Note], shelf=shelf, category=category, labels=labels, limit=limit, offset=offset
        )

    def note_history(self, id: str) -> list[Note]:
        """Every version of a note, given any of them, with the latest last.

        Each version was current from its own ``at`` until the ``at`` of its mark.
        """
        return self._call("note_history", list[Note], id=id)

    def brief(self, *, max_bytes: int = limits.USUAL_BRIEF_BYTES, author: str | None = None) -> str:
        """What to know before starting work, in at most ``max_bytes`` of UTF-8. It runs the notes' checks.

        Failing checks come first, then instructions, the last handoff, open items, decisions and findings.
        The agent shelf is only counted, except for the notes of ``author``.
        """
        return self._call("brief", str, max_bytes=max_bytes, author=author)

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
        return self._call(
            "handoff", Record, done=done, decided=decided, open=open, next=next, author=author, force=force
        )

    def run_checks(self, *, limit: int = limits.CHECKS_AT_A_TIME, offset: int = 0) -> list[CheckResult]:
        """Run a page of the checks of current notes, newest first. A brief runs only the first page."""
        return self._call("run_checks", list[CheckResult], limit=limit, offset=offset)

    def promote(
        self, id: str, *, thread_id: str | None = None, team: str | None = None, author: str | None = None
    ) -> Promotion:
        """Copy a thread's record to its project, or propose any of the namespace's records to a ``team``.

        ``author`` is who promotes it. A team sees nothing until the owner approves. A repeated call
        changes nothing and returns the current status. Forgetting the original erases its copies.
        """
        return self._call("promote", Promotion, id=id, thread_id=thread_id, team=team, author=author)

    def teams(self) -> list[str]:
        """The teams that the namespace has joined."""
        return self._call("teams", list[str])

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
        return self._call(
            "ingest",
            IngestReport,
            path=wire.absolute_path(path),
            labels=labels,
            prune=prune,
            encoding=encoding,
            team=team,
        )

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
        return self._call(
            "export",
            ExportReport,
            path=wire.absolute_path(path),
            threads=threads,
            labels=labels,
            since=since,
            until=until,
            all_namespaces=all_namespaces,
        )

    def import_(self, path: str | os.PathLike[str], *, all_namespaces: bool = False) -> ImportReport:
        """Add what an export, a transcript, or a folder or zip archive of transcripts holds.

        Stored records are not changed, erased ones do not return, and a rerun adds only what is new. A bad
        line is skipped and reported. With ``all_namespaces``, which only the owner may pass, an export
        may write to any namespace and join teams.
        """
        return self._call(
            "import_", ImportReport, path=wire.absolute_path(path), all_namespaces=all_namespaces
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
        return self._call(
            "forget",
            ErasureReport,
            ids=ids,
            threads=threads,
            paths=wire.absolute_paths(paths),
            before=before,
            everything=everything,
            thread_id=thread_id,
            kinds=kinds,
            all_namespaces=all_namespaces,
            dry_run=dry_run,
        )

    def flush(self, timeout: float = 60.0) -> bool:
        """Wait until the namespace is indexed, and say whether it is. Keyword search need not wait."""
        return self._flush(timeout=timeout)

    def status(self) -> dict[str, Any]:
        """The progress of indexing, the queue, the embedder and any problems, as a dict for JSON."""
        return self._call("status", dict[str, Any])

    # End.


class _RemoteView(RemoteLibrary):
    def close(self) -> None:
        """The connections stay open. Whoever connected closes them."""


class RemoteGovernor(Remote):
    """A ``ContextGovernor`` on the server."""

    _prefix = "context"

    @property
    def thread_id(self) -> str:
        return str(self._scope["thread_id"])

    def _fork(self, *, name: str, **options: object) -> "RemoteGovernor":
        self._call("fork", object, name=name, **options)
        return RemoteGovernor(self._transport, self._scope | {"thread_id": name})

    # Generated from ContextGovernor by `make generate`. Do not edit.

    def prepare(
        self,
        input: Any = None,
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        focus: str | None = None,
        event_id: str | None = None,
        ephemeral: str | None = None,
        labels: Sequence[str] = (),
    ) -> Request:
        """Store the input (text, a message, or a list of messages) and return the request to send.

        Pass the ``tools`` that you will send, so that they are counted. ``focus`` replaces the input as
        what to recall for. Repeating input that is still unanswered stores nothing and returns the same
        request. If ``BudgetTooSmall`` is raised, the input is still stored.

        ``ephemeral`` is text for this request, such as the time or the open page. It keeps the cached prefix
        whole, leaves when the desk is rebuilt, and is never recalled. With ``labels``, recall takes only the
        shared records that have them all, besides this thread's own turns.
        """
        return self._call(
            "prepare",
            Request,
            input=input,
            system_prompt=system_prompt,
            tools=tools,
            focus=focus,
            event_id=event_id,
            ephemeral=ephemeral,
            labels=labels,
        )

    def preview(
        self,
        input: Any = None,
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        focus: str | None = None,
        event_id: str | None = None,
        ephemeral: str | None = None,
        labels: Sequence[str] = (),
    ) -> Request:
        """The request that ``prepare`` would return. Nothing is stored or changed."""
        return self._call(
            "preview",
            Request,
            input=input,
            system_prompt=system_prompt,
            tools=tools,
            focus=focus,
            event_id=event_id,
            ephemeral=ephemeral,
            labels=labels,
        )

    def prepare_transcript(
        self,
        messages: Sequence[Any],
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        covers: Literal["conversation", "run", "unknown"] = "conversation",
    ) -> Request:
        """Like ``prepare``, for a framework that keeps its own history and hands over all of it.

        What is new is stored, and turns that ``messages`` lack are no longer sent or recalled. If they may
        be only one run's messages, say so in ``covers``, and the thread's earlier runs stay.
        """
        return self._call(
            "prepare_transcript",
            Request,
            messages=messages,
            system_prompt=system_prompt,
            tools=tools,
            covers=covers,
        )

    def commit(
        self, reply: Any, *, usage: Any = None, model: str | None = None, event_id: str | None = None
    ) -> Event:
        """Store the model's reply: text, a message, or the SDK's own response.

        ``usage`` is the provider's, and corrects later counts. With ``model``, it prices the request in the
        log. A whole response includes both. A reply in the Responses format is an event for each item, and
        the last is returned.
        """
        return self._call("commit", Event, reply=reply, usage=usage, model=model, event_id=event_id)

    def record(
        self,
        role: str,
        content: Any,
        *,
        name: str | None = None,
        at: datetime | str | None = None,
        event_id: str | None = None,
    ) -> Event:
        """Store an event without building a request. ``content`` is text, a list of blocks, or a message."""
        return self._call("record", Event, role=role, content=content, name=name, at=at, event_id=event_id)

    def rewind(self, to: int | None = None) -> list[Event]:
        """Take back the events after position ``to``, and return them. ``prepare()`` then asks again.

        By default it takes back the reply that the thread ends with, if any. The events can still be read by
        id, and are no longer sent or recalled. A position inside a tool round is refused.
        """
        return self._call("rewind", list[Event], to=to)

    def protect(self, text: str, *, label: str | None = None) -> Record:
        """Keep text in every request of this thread. It replaces any text with the same ``label``."""
        return self._call("protect", Record, text=text, label=label)

    def release(self, id: str) -> None:
        """Take protected text off the desk. It can still be read by its id."""
        self._call("release", object, id=id)

    @property
    def paging_tools(self) -> list[Message]:
        """Definitions of the search and read tools, in this governor's format, to pass in ``tools``."""
        return self._call("paging_tools", list[Message])

    def run_tool(self, call: Any, *, token_limit: int | None = None) -> Message:
        """The result message for a call to a paging tool, to pass to ``prepare``.

        It takes at most ``token_limit`` tokens, by default an eighth of the budget. A mistake in the
        model's arguments is told to the model in the result, and raises nothing.
        """
        return self._call("run_tool", Message, call=call, token_limit=token_limit)

    def history(
        self, *, after: int = 0, limit: int | None = None, event_id: str | None = None
    ) -> list[Event]:
        """The thread's events in order, as they were written, from the one after position ``after``.

        Retired events are left out. With an ``event_id``, only those that were stored under it.
        More than a page holds is refused: read a very long thread with ``after`` and ``limit``.
        """
        return self._call("history", list[Event], after=after, limit=limit, event_id=event_id)

    def latest_request(self) -> Request | None:
        """What ``prepare`` last returned for this thread, in any process and under any settings."""
        return self._call("latest_request", Request)

    def requests(self, *, after: int = 0, limit: int | None = None) -> list[LoggedRequest]:
        """The thread's request log in order, from the entry after ``after``. Old entries are pruned."""
        return self._call("requests", list[LoggedRequest], after=after, limit=limit)

    def request(self, number: int) -> Request:
        """A past request as ``prepare`` returned it, less what was erased since. The first is number 1."""
        return self._call("request", Request, number=number)

    def fork(self, name: str, *, position: int | None = None) -> "RemoteGovernor":
        """A new thread with this one's protections, and its events up to a position (by default, all)."""
        return self._fork(name=name, position=position)

    def share(self, visible: bool = True) -> None:
        """Let the namespace's other threads and searches see this thread's events, or stop them."""
        self._call("share", object, visible=visible)

    def flush(self, timeout: float = 60.0) -> bool:
        """Wait until the namespace is indexed, and say whether it is."""
        return self._flush(timeout=timeout)

    def status(self) -> dict[str, Any]:
        """The library's status, with how far this thread is indexed."""
        return self._call("status", dict[str, Any])

    # End.
