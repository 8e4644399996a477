"""The head of a request: the system prompt with the protected text, and the tool definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from library_of_context.core.formats import base
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.values import Message
from library_of_context.governor.desk.model import Protection, RenderedEntry, tokens_of
from library_of_context.governor.desk.render import Renderer


class Protected(NamedTuple):
    id: str
    text: str
    standing: bool
    """Whether it is a standing instruction of the owner, which holds in every thread."""
    check_failed: bool = False

    def rendered(self, renderer: Renderer, *, in_head: bool) -> RenderedEntry:
        entry = Protection(self.id, in_head, self.standing, self.check_failed)
        return renderer.protection(entry, entry.shown(self.text))


@dataclass(frozen=True, slots=True)
class Head:
    messages: list[Message]
    protections: list[RenderedEntry]
    prompt_tokens: int
    tool_tokens: int
    has_variables: bool
    """Whether the tools' tokens include a stored prompt's variables."""

    @classmethod
    def of(
        cls,
        renderer: Renderer,
        system_prompt: SystemPrompt,
        tools: Sequence[Message],
        protected: Sequence[Protected],
    ) -> "Head":
        protections = [each.rendered(renderer, in_head=True) for each in protected]
        messages = renderer.format.head(system_prompt, [each.items[0].text for each in protections])
        return cls(
            messages,
            protections,
            sum(map(renderer.tokens, messages)) + base.REPLY_TOKENS - tokens_of(protections),
            sum(renderer.tool_tokens(tool) for tool in tools if not base.is_deferred(tool)),
            any(tool.get("type") == base.PROMPT_VARIABLE for tool in tools),
        )

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.tool_tokens + tokens_of(self.protections)
