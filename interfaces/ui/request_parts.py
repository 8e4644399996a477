"""Splits a past request into the parts that a page shows, in the order in which the model read them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from library_of_context.core.formats import FORMATS
from library_of_context.core.formats.base import SystemPrompt
from library_of_context.core.request import DeskItem
from library_of_context.governor.desk.model import Protection, RenderedEntry, StepList, Turn
from library_of_context.governor.desk_store import Saved
from library_of_context.governor.request_log.counts import section_of


@dataclass(frozen=True)
class Part:
    section: str
    title: str
    text: str
    tokens: int | None
    items: Sequence[DeskItem] = ()
    why: str = ""
    is_new: bool = False


def parts_of(saved: Saved, prefix_tokens: int) -> tuple[list[Part], list[Part]]:
    """The parts that the previous request started with too, and the rest."""
    desk, came = saved.outcome.desk, set(saved.outcome.swaps.swapped_in)
    same, rest = [*_head(saved)], list[Part]()
    if not prefix_tokens:
        same, rest = rest, same
    tokens = desk.head_tokens
    for each in desk.entries:
        tokens += each.tokens
        if part := _part(each, saved, is_new=any(item.id in came for item in each.items)):
            (same if tokens <= prefix_tokens else rest).append(part)
    return same, rest


def _head(saved: Saved) -> Iterator[Part]:
    if saved.tools:
        text = json.dumps(saved.tools, indent=2, ensure_ascii=False)
        yield Part("prompt", f"{len(saved.tools)} tool{'s' * (len(saved.tools) > 1)}", text, None)
    if saved.system_prompt:
        yield Part("prompt", "system prompt", _prompt_text(saved.system_prompt), None)


def _prompt_text(prompt: SystemPrompt) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n\n".join(_prompt_text(each.get("text") or each.get("content") or "") for each in prompt)


def _part(rendered: RenderedEntry, saved: Saved, *, is_new: bool) -> Part | None:
    entry, items, section = rendered.entry, rendered.items, section_of(rendered)
    if rendered.message is not None:
        reading = FORMATS[saved.outcome.desk.setup.format].read(rendered.message)
        text = reading.text + "".join(f"\n[{medium.kind} attached]" for medium in reading.media)
    elif isinstance(entry, Protection):
        text = items[0].text
    else:
        return None
    if isinstance(entry, Turn):
        title, why = items[0].source, items[0].why
    elif section == "steps":
        title, why = "step list" if isinstance(entry, StepList) else "mark", ""
    else:
        title, why = section, ""
    return Part(
        section, title, text or "[No text. The JSON has its blocks.]", rendered.tokens, items, why, is_new
    )
