"""Middleware that holds each of a LangChain agent's model requests to a budget."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config

from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats.base import is_deferred
from library_of_context.core.values import Message
from library_of_context.governor.transcript_update import Covers
from library_of_context.interfaces.frameworks.conversation import Conversation, Library
from library_of_context.interfaces.frameworks.langchain_messages import Converted, to_chat

_OPEN_THREADS = 1_024


class GovernorMiddleware(AgentMiddleware[Any, Any]):
    """List it last, so that it counts what other middleware adds. The agent's state is left as it is.

    Without a ``thread_id``, each run's is the one in its ``configurable``. The ``settings`` are those of
    ``open_context_governor``, but for ``format``.
    """

    def __init__(self, library: Library, thread_id: str | None = None, **settings: Any) -> None:
        super().__init__()
        self._thread_id = thread_id
        self._last_run: object = None
        self._first_ids: WeakKeyDictionary[Conversation, str | None] = WeakKeyDictionary()
        self._conversation = functools.lru_cache(_OPEN_THREADS)(
            functools.partial(Conversation, library, format="openai", **settings)
        )

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        conversation, governed = self._prepare(self._thread(), request)
        response = handler(governed)
        _commit(conversation, response)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        conversation, governed = await asyncio.to_thread(self._prepare, self._thread(), request)
        response = await handler(governed)
        await asyncio.to_thread(_commit, conversation, response)
        return response

    def _thread(self) -> str:
        thread_id = self._thread_id
        if thread_id is None and (thread_id := get_config().get("configurable", {}).get("thread_id")) is None:
            raise InvalidInput(
                "The run has no thread. Pass thread_id to GovernorMiddleware, "
                "or run the agent with {'configurable': {'thread_id': ...}}."
            )
        return str(thread_id)

    def _has_checkpoints(self) -> bool:
        """Whether the agent's state is the whole conversation. A subgraph's starts afresh with each call."""
        run = get_config().get("configurable", {})
        is_subgraph = "|" in run.get("checkpoint_ns", "")
        # One thread of ours may gather several of LangGraph's, and each of those holds only a part of it.
        is_own_thread = self._thread_id is None or run.get("thread_id") in (self._thread_id, self._last_run)
        self._last_run = run.get("thread_id")
        return bool(run.get("__pregel_checkpointer")) and is_own_thread and not is_subgraph

    def _prepare(self, thread_id: str, request: ModelRequest[Any]) -> tuple[Conversation, ModelRequest[Any]]:
        conversation = self._conversation(thread_id)
        system = [request.system_message] if request.system_message else []
        converted = Converted([*system, *request.messages])
        covers = self._covers(conversation, request.messages)
        sent: list[Any] = converted.restore(
            conversation.prepare(converted.messages, _definitions(request), covers)
        )
        return conversation, request.override(
            system_message=sent[0] if system else None, messages=sent[len(system) :]
        )

    def _covers(self, conversation: Conversation, messages: Sequence[BaseMessage]) -> Covers:
        """A first message with the id of the last request's is the same one, even if it was edited."""
        first = messages[0].id if messages else None
        is_same_run = first is not None and first == self._first_ids.get(conversation)
        self._first_ids[conversation] = first
        return "conversation" if self._has_checkpoints() else "run" if is_same_run else "unknown"


def _definitions(request: ModelRequest[Any]) -> list[Message]:
    """The tools, and the schemas of a structured answer."""
    can_search = any(
        "tool_search" in tool.get("type", "") for tool in request.tools if isinstance(tool, dict)
    )
    definitions = [_definition(tool, can_search) for tool in request.tools]
    if (answer := request.response_format) is not None:
        specs = (answer if isinstance(answer, ToolStrategy) else ToolStrategy(answer.schema)).schema_specs
        definitions += [
            {"name": spec.name, "description": spec.description, "parameters": spec.json_schema}
            for spec in specs
        ]
    return definitions


def _definition(tool: BaseTool | Message, can_search: bool) -> Message:
    """A model without the provider's tool search may get a deferred tool like any other."""
    if isinstance(tool, dict):
        return tool
    definition = convert_to_openai_tool(tool)
    if can_search and is_deferred(tool.extras):
        return {**definition.get("function", definition), "defer_loading": True}
    return definition


def _commit(conversation: Conversation, response: ModelResponse[Any]) -> None:
    """A structured answer is a call, which comes with its result."""
    for message in response.result:
        if isinstance(message, AIMessage):
            conversation.commit(
                to_chat(message), message.usage_metadata, message.response_metadata.get("model_name")
            )
        else:
            conversation.record_result(to_chat(message)[0])
