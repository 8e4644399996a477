"""``connect``: the library's interface on a running governor.

The methods are those of ``LibraryOfContext`` and ``ContextGovernor``, which document them. A test holds
the signatures in step.
"""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from library_of_context.core import settings
from library_of_context.core.records import Event, FormatName, Record, ThreadSummary
from library_of_context.core.request import Request
from library_of_context.core.validation import check_name
from library_of_context.core.values import Message
from library_of_context.interfaces.http.addresses import socket_path
from library_of_context.interfaces.http.remote import Remote, sendable_fields
from library_of_context.interfaces.http.remote.briefs import RemoteBriefs
from library_of_context.interfaces.http.remote.erasure import RemoteErasure
from library_of_context.interfaces.http.remote.folders import RemoteFolders
from library_of_context.interfaces.http.remote.notes import RemoteNotes
from library_of_context.interfaces.http.remote.records import RemoteRecords
from library_of_context.interfaces.http.remote.sharing import RemoteSharing
from library_of_context.interfaces.http.remote.transfer import RemoteTransfer
from library_of_context.interfaces.http.transport import Transport
from library_of_context.text.tokens import TokenizerChoice


def connect(
    socket: str | os.PathLike[str] | None = None, *, namespace: str | None = settings.DEFAULT_NAMESPACE
) -> "RemoteLibrary":
    """The library that ``libctx serve`` is serving. Raises ``Unavailable`` if nothing answers.

    Without ``socket``, it looks where the governor would listen given the same environment. A
    ``namespace`` of ``None`` means ``LIBRARY_OF_CONTEXT_NAMESPACE``, else ``default``.
    """
    scope = {"namespace": check_name(settings.namespace(namespace), "namespace")}
    return RemoteLibrary(Transport(socket_path(socket)), scope)


class RemoteLibrary(
    RemoteRecords, RemoteFolders, RemoteErasure, RemoteTransfer, RemoteNotes, RemoteBriefs, RemoteSharing
):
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
        brief: bool = False,
    ) -> "RemoteGovernor":
        if isinstance(tokenizer, str) and os.path.exists(tokenizer):
            tokenizer = os.path.abspath(tokenizer)
        fields = sendable_fields(
            thread_id=thread_id,
            token_budget=token_budget,
            recent_token_budget=recent_token_budget,
            protected_token_budget=protected_token_budget,
            recall_token_budget=recall_token_budget,
            tokenizer=tokenizer,
            format=format,
            brief=brief,
        )
        # ``shared`` is sent once. Sent with every call, it would undo ``share(False)``.
        self._call("open_context_governor", object, shared=shared, **fields)
        return RemoteGovernor(self._transport, self._scope | fields)

    def threads(self, *, limit: int = 100, offset: int = 0) -> list[ThreadSummary]:
        return self._call("threads", list[ThreadSummary], limit=limit, offset=offset)


class RemoteGovernor(Remote):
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

    def prepare_transcript(
        self,
        messages: Sequence[Any],
        *,
        system_prompt: str | Sequence[Any] = "",
        tools: Sequence[Any] | None = None,
        covers: Literal["conversation", "run", "unknown"] = "conversation",
    ) -> Request:
        asked = {"messages": messages, "system_prompt": system_prompt, "tools": tools, "covers": covers}
        return self._call("prepare_transcript", Request, **asked)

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
