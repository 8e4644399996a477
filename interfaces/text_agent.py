"""A chat without tools: text in, text out, and each turn safe to deliver twice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from library_of_context.core.errors import Conflict
from library_of_context.core.ids import new_id
from library_of_context.core.validation import check_name, check_text, shown

if TYPE_CHECKING:
    from library_of_context.core.records import Event
    from library_of_context.interfaces.context import ContextGovernor
    from library_of_context.interfaces.http.client import RemoteGovernor


class GovernedTextAgent:
    """Prepares, calls the model and commits. Its state is in the thread, so a new object can go on.

    The model is called as ``call_model(messages)``, or in the Anthropic format as
    ``call_model(messages, system=blocks)``. It returns whatever ``commit`` takes.
    """

    def __init__(
        self,
        context: ContextGovernor | RemoteGovernor,
        call_model: Callable[..., object],
        *,
        system_prompt: str | Sequence[Any] = "",
    ) -> None:
        self._context = context
        self._call_model = call_model
        self._system_prompt = system_prompt

    def turn(self, text: str, *, turn_id: str | None = None) -> str:
        """The text of the model's reply. If the model's call raises, repeat the turn: it is stored once.

        A ``turn_id`` that has been answered returns that reply without calling the model. ``Conflict``
        means that it was used for other text, or that it went unanswered and the thread has moved on.
        """
        check_text(text, "text")
        if turn_id is None:
            return self._ask(text, None, _reply_id(new_id()))
        if stored := self._stored_reply(text, check_name(turn_id, "turn_id")):
            return _text_of(stored)
        return self._ask(text, _input_id(turn_id), _reply_id(turn_id))

    def _stored_reply(self, text: str, turn_id: str) -> list[Event]:
        history = self._context.history
        if not (inputs := history(event_id=_input_id(turn_id))):
            return []
        [asked] = inputs
        if asked.text != text and asked.state != "erased":
            raise Conflict(f"turn_id {shown(turn_id)} was used for other text. Give this turn its own id.")
        # In this order, a reply that another process commits meanwhile is not taken for a later turn.
        followed = history(after=asked.position, limit=1)
        reply = history(event_id=_reply_id(turn_id))
        if followed and not reply:
            raise Conflict(
                f"turn_id {shown(turn_id)} got no reply, and the thread has moved on. Use a new id."
            )
        return reply

    def _ask(self, text: str, input_id: str | None, reply_id: str) -> str:
        request = self._context.prepare(text, system_prompt=self._system_prompt, event_id=input_id)
        if request.system is None:
            reply = self._call_model(request.messages)
        else:
            reply = self._call_model(request.messages, system=request.system)
        with suppress(Conflict):  # Another delivery of this turn was answered first, and its reply stands.
            self._context.commit(reply, event_id=reply_id)
        return _text_of(self._context.history(event_id=reply_id))


def _input_id(turn_id: str) -> str:
    return f"turn:{turn_id}"


def _reply_id(turn_id: str) -> str:
    return f"reply:{turn_id}"


def _text_of(reply: Sequence[Event]) -> str:
    """A reply in the Responses format is several events, of which some have no text."""
    return "\n".join(event.text for event in reply if event.text)
