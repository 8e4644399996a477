"""Middleware that holds each of a LangChain agent's model requests to a budget."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config

from library_of_context.core.errors import InvalidInput
from library_of_context.core.values import Message, compact_json
from library_of_context.interfaces.frameworks.conversation import Conversation, Library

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
        converted = [(message, convert_to_openai_messages([message])) for message in request.messages]
        sent = conversation.prepare(
            [part for _, parts in converted for part in parts],
            convert_to_openai_messages(request.system_message) if request.system_message else None,
            _definitions(request),
            "conversation" if self._has_checkpoints() else "unknown",
        )
        # A call or a result that is sent unchanged keeps what conversion drops, such as a signature.
        originals = {
            compact_json(parts): message
            for message, parts in converted
            if parts[0].keys() & {"tool_calls", "tool_call_id"}
        }
        messages: list[Any] = convert_to_messages(originals.get(compact_json([each]), each) for each in sent)
        return conversation, request.override(messages=messages)


def _definitions(request: ModelRequest[Any]) -> list[Message]:
    """The tools, and the schemas of a structured answer."""
    definitions = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
    if (answer := request.response_format) is not None:
        specs = (answer if isinstance(answer, ToolStrategy) else ToolStrategy(answer.schema)).schema_specs
        definitions += [
            {"name": spec.name, "description": spec.description, "parameters": spec.json_schema}
            for spec in specs
        ]
    return definitions


def _commit(conversation: Conversation, response: ModelResponse[Any]) -> None:
    """A structured answer is a call, which comes with its result."""
    for message in response.result:
        if isinstance(message, AIMessage):
            input_tokens = message.usage_metadata["input_tokens"] if message.usage_metadata else None
            conversation.commit(convert_to_openai_messages([message]), input_tokens)
        else:
            conversation.record_result(convert_to_openai_messages(message))
