"""A model for the OpenAI Agents SDK that holds each request to a budget.

The SDK's input filter sees neither the tools nor the reply, and a model sees both.
"""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakKeyDictionary

from agents import (
    AgentOutputSchemaBase,
    Handoff,
    ItemHelpers,
    Model,
    ModelResponse,
    ModelSettings,
    Tool,
    Usage,
)
from agents.items import TResponseInputItem, TResponseStreamEvent
from agents.models.multi_provider import MultiProvider
from agents.models.openai_responses import Converter
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest
from openai.types.responses import ResponseUsage

from library_of_context.core.errors import InvalidInput
from library_of_context.core.formats.responses import prompt_variables
from library_of_context.core.values import Message, to_json_value
from library_of_context.governor.transcript_update import Covers
from library_of_context.interfaces.frameworks.conversation import Conversation, Library

_KEPT_BY_THE_PROVIDER = ("previous_response_id", "conversation_id")


@dataclass
class _Run:
    """What decides whether a thread's earlier runs may be added to the SDK's input."""

    is_whole: bool = False
    """A session supplies the earlier runs, or a filter of every input has not seen them."""
    filters_handoffs: bool = False
    covers: dict[str, Covers] = field(default_factory=dict)
    """By thread, what its next input holds."""


_runs: WeakKeyDictionary[object, _Run] = WeakKeyDictionary()


def _calling_run() -> _Run | None:
    """The SDK does not give a model the session or the filters, so they are read from its call stack."""
    frame = inspect.currentframe()
    while frame and not {"run_config", "session", "tool_use_tracker"} <= set(frame.f_code.co_varnames):
        frame = frame.f_back
    if frame is None:
        return None
    config, session = frame.f_locals["run_config"], frame.f_locals["session"]
    run = _Run(session is not None or bool(config.call_model_input_filter), bool(config.handoff_input_filter))
    return _runs.setdefault(frame.f_locals["tool_use_tracker"], run)


class GovernedModel(Model):
    """``model``, or the one of that name, with its input made by the governor of a thread.

    The ``settings`` are those of ``open_context_governor``, but for ``format``.
    """

    def __init__(self, model: Model | str, library: Library, thread_id: str, **settings: Any) -> None:
        self._model = MultiProvider().get_model(model) if isinstance(model, str) else model
        self._conversation = Conversation(library, thread_id, "responses", **settings)
        self._thread_id, self._run = thread_id, _Run()

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff],
        *more: Any,
        **options: Any,
    ) -> ModelResponse:
        system_instructions, sent = await self._prepare(
            system_instructions, input, _definitions(tools, handoffs, output_schema), options
        )
        response = await self._model.get_response(
            system_instructions, sent, model_settings, tools, output_schema, handoffs, *more, **options
        )
        await self._commit(response, response.usage, handoffs)
        return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff],
        *more: Any,
        **options: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        system_instructions, sent = await self._prepare(
            system_instructions, input, _definitions(tools, handoffs, output_schema), options
        )
        events = self._model.stream_response(
            system_instructions, sent, model_settings, tools, output_schema, handoffs, *more, **options
        )
        async with AsyncExitStack() as stack:
            if isinstance(events, AsyncGenerator):
                stack.push_async_callback(events.aclose)
            async for event in events:
                if event.type == "response.completed":
                    output, usage = event.response.output, event.response.usage
                    await self._commit(ModelResponse(output, Usage(), None), usage, handoffs)
                yield event

    def get_default_model_settings(self) -> ModelSettings | None:
        return self._model.get_default_model_settings()

    @property
    def get_retry_advice(self) -> Callable[[ModelRetryAdviceRequest], ModelRetryAdvice | None]:
        # The runner reads this before each call. A call with a timeout then runs on a stack of its own.
        self._run = _calling_run() or self._run
        return self._model.get_retry_advice

    async def close(self) -> None:
        await self._model.close()

    # The runner calls these two on whichever model it is given.
    def _get_request_settings(self, settings: ModelSettings, **request: Any) -> ModelSettings:
        return self._model._get_request_settings(settings, **request)

    async def _cleanup_on_run_end(self, owner: object) -> None:
        await self._model._cleanup_on_run_end(owner)

    async def _prepare(
        self,
        instructions: str | None,
        given: str | list[TResponseInputItem],
        definitions: list[Any],
        options: dict[str, Any],
    ) -> tuple[str | None, list[TResponseInputItem]]:
        for name in _KEPT_BY_THE_PROVIDER:
            if options.get(name):
                raise InvalidInput(
                    f"With {name}, the provider adds input that cannot be counted or paged. Leave it out."
                )
        items = cast(list[Message], ItemHelpers.input_to_new_input_list(given))
        system = [{"role": "system", "content": instructions}] if instructions else []
        definitions = [*definitions, *prompt_variables(to_json_value(options.get("prompt"), "prompt"))]
        self._run = _calling_run() or self._run
        covers = "conversation" if self._run.is_whole else self._run.covers.get(self._thread_id, "unknown")
        sent = await asyncio.to_thread(self._conversation.prepare, [*system, *items], definitions, covers)
        if system:
            instructions, sent = sent[0]["content"], sent[1:]
        return instructions, cast(list[TResponseInputItem], sent)

    async def _commit(
        self, response: ModelResponse, usage: Usage | ResponseUsage | None, handoffs: list[Handoff]
    ) -> None:
        reply = cast(list[Message], response.to_input_items())
        taken = [each for item in reply for each in handoffs if item.get("name") == each.tool_name]
        # A filter has not seen the earlier runs, so it could not take anything out of them.
        is_filtered = any(each.input_filter or self._run.filters_handoffs for each in taken)
        self._run.covers[self._thread_id] = "conversation" if is_filtered else "run" if taken else "unknown"
        counts = (
            {"input_tokens": usage.input_tokens, "input_tokens_details": usage.input_tokens_details}
            if usage
            else None
        )
        # The SDK's models have a name, though their interface does not.
        model = getattr(self._model, "model", None)
        await asyncio.to_thread(self._conversation.commit, reply, counts, model)


def _definitions(
    tools: list[Tool], handoffs: list[Handoff], answer: AgentOutputSchemaBase | None
) -> list[Any]:
    """The tools and handoffs as the Responses API gets them, and the schema of a structured answer."""
    definitions: list[Any] = list(Converter.convert_tools(tools, handoffs).tools)
    if answer_format := Converter.get_response_format(answer):
        definitions.append(answer_format)
    return definitions
