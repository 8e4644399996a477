"""``connect``: the library's interface on a running governor.

The methods are those of ``LibraryOfContext`` and ``ContextGovernor``, which document them. A test holds
the signatures in step.
"""

import os
from collections.abc import Iterator, Sequence, Set
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from library_of_context.core import settings
from library_of_context.core.checks import check_name, check_seconds
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Event, FormatName, Hit, Record, ThreadSummary
from library_of_context.core.request import Request
from library_of_context.core.times import check_time
from library_of_context.core.values import Message, to_json_value
from library_of_context.interfaces.http import wire
from library_of_context.interfaces.http.addresses import socket_path
from library_of_context.interfaces.http.transport import Transport
from library_of_context.text.counting import TokenizerChoice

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


class _Remote:
    """An object on the other side, named by the fields that go with each of its calls."""

    _prefix: str

    def __init__(self, transport: Transport, scope: dict[str, Any]) -> None:
        self._transport = transport
        self._scope = scope

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The governor keeps nothing for a client, so it need not be told."""

    def flush(self, timeout: float = 60.0) -> bool:
        finite = check_seconds(timeout, "timeout")  # JSON has no infinity.
        return self._call("flush", bool, timeout=finite)

    def status(self) -> dict[str, Any]:
        return self._call("status", dict[str, Any])

    def _call(self, method: str, returns: type[Result], /, **arguments: object) -> Result:
        fields = _sendable_fields(**arguments)
        answer = self._transport.post(f"/{self._prefix}/{method}", self._scope | fields)
        return cast(Result, wire.decode(returns, answer))


class RemoteLibrary(_Remote):
    """It is safe to share between threads."""

    _prefix = "library"

    def close(self) -> None:
        self._transport.close()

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
        shared: bool = False,
    ) -> "RemoteGovernor":
        if isinstance(tokenizer, str) and os.path.exists(tokenizer):
            tokenizer = os.path.abspath(tokenizer)
        fields = _sendable_fields(
            thread_id=thread_id,
            token_budget=token_budget,
            recent_token_budget=recent_token_budget,
            protected_token_budget=protected_token_budget,
            recall_token_budget=recall_token_budget,
            tokenizer=tokenizer,
            format=format,
        )
        # ``shared`` is sent once. Sent with every call, it would undo ``share(False)``.
        self._call("open_context_governor", object, shared=shared, **fields)
        return RemoteGovernor(self._transport, self._scope | fields)

    def add(self, text: str, *, labels: Sequence[str] = ()) -> Record:
        return self._call("add", Record, text=text, labels=labels)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        thread_id: str | None = None,
    ) -> list[Hit]:
        filters = {"labels": labels, "since": since, "until": until, "thread_id": thread_id}
        return self._call("search", list[Hit], query=query, limit=limit, **filters)

    def read(self, id: str, *, thread_id: str | None = None) -> Record:
        return self._call("read", Record, id=id, thread_id=thread_id)

    def threads(self, *, limit: int = 100, offset: int = 0) -> list[ThreadSummary]:
        return self._call("threads", list[ThreadSummary], limit=limit, offset=offset)


class RemoteGovernor(_Remote):
    _prefix = "context"

    @property
    def thread_id(self) -> str:
        return str(self._scope["thread_id"])

    def prepare(
        self,
        input: Any = None,
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        focus: str | None = None,
        event_id: str | None = None,
    ) -> Request:
        asked = {"input": input, "system_prompt": system_prompt, "tools": tools, "focus": focus}
        return self._call("prepare", Request, event_id=event_id, **asked)

    def preview(
        self,
        input: Any = None,
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        focus: str | None = None,
        event_id: str | None = None,
    ) -> Request:
        asked = {"input": input, "system_prompt": system_prompt, "tools": tools, "focus": focus}
        return self._call("preview", Request, event_id=event_id, **asked)

    def commit(self, reply: Any, *, usage: Any = None, event_id: str | None = None) -> Event:
        return self._call("commit", Event, reply=reply, usage=usage, event_id=event_id)

    def record(
        self,
        role: str,
        content: Any,
        *,
        name: str | None = None,
        at: datetime | str | None = None,
        event_id: str | None = None,
    ) -> Event:
        return self._call("record", Event, role=role, content=content, name=name, at=at, event_id=event_id)

    def protect(self, text: str, *, label: str | None = None) -> Record:
        return self._call("protect", Record, text=text, label=label)

    def release(self, id: str) -> None:
        self._call("release", object, id=id)

    @property
    def paging_tools(self) -> list[Message]:
        return self._call("paging_tools", list[Message])

    def run_tool(self, call: Any, *, token_limit: int | None = None) -> Message:
        return self._call("run_tool", Message, call=call, token_limit=token_limit)

    def history(
        self, *, after: int = 0, limit: int | None = None, event_id: str | None = None
    ) -> list[Event]:
        return self._call("history", list[Event], after=after, limit=limit, event_id=event_id)

    def latest_request(self) -> Request | None:
        return self._call("latest_request", Request)

    def fork(self, name: str, *, position: int | None = None) -> "RemoteGovernor":
        self._call("fork", object, name=name, position=position)
        return RemoteGovernor(self._transport, self._scope | {"thread_id": name})

    def share(self, visible: bool = True) -> None:
        self._call("share", object, visible=visible)


def _sendable_fields(**fields: object) -> dict[str, Any]:
    return {name: _sendable(value, name) for name, value in fields.items()}


def _sendable(value: object, field: str) -> Any:
    match value:
        case datetime():
            return check_time(value, field).isoformat()  # The governor's local time may not be ours.
        case os.PathLike():
            return str(Path(value).absolute())  # Nor its working directory.
        case Set() | Iterator():
            value = list(value)
        case _ if callable(value):
            raise InvalidInput(f"{field} is a function, which cannot be sent to the governor. Pass a name.")
    return to_json_value(value, field)
