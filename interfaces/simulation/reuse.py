"""Finds what each reply copied from its history. A request that lacks it would have hindered the model.

A block is an argument of several lines, such as the text that an edit replaces. A value is an argument of
one line, such as a path, an id or a command. In a chat without calls, values are names and numbers.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from library_of_context.core.formats import FORMATS
from library_of_context.core.request import Request
from library_of_context.interfaces.simulation.recording import Exchange, Recording

SHORTEST_VALUE = 4

# Tools number the lines that they show, and the model copies the text without the numbers.
_LINE_NUMBER = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
_HUNK = re.compile(r"^@@.*\n((?:[ +-].*\n|\n)*)", re.MULTILINE)
_NAME_OR_NUMBER = re.compile(r"(?<=[a-z,] )[A-Z]\w+|\b\w*[\d_]\w*(?:[.,:/-]\w+)*")


class Copied(NamedTuple):
    kind: Literal["block", "value"]
    text: str
    event: int
    """The index of the last event before the reply that has it."""


def copied_by_reply(recording: Recording) -> Iterator[list[Copied]]:
    """For each exchange. What the system prompt has is left out, since every request holds that."""
    texts, always = [_plain(event.text) for event in recording.events], _plain(recording.system_prompt)
    for exchange in recording.exchanges:
        found = []
        for used in _arguments(exchange) if recording.tools else _names_and_numbers(exchange):
            if len(text := _plain(used)) < SHORTEST_VALUE or text in always:
                continue
            if (event := next((n for n in reversed(range(exchange.end)) if text in texts[n]), -1)) >= 0:
                found.append(Copied("block" if "\n" in used.strip() else "value", text, event))
        yield list(dict.fromkeys(found))


def text_of(request: Request, recording: Recording) -> str:
    """What the model reads, in the form in which copied text is sought."""
    read = FORMATS[recording.format].read
    return "\n".join(_plain(read(message).text) for message in request.messages)


def _arguments(exchange: Exchange) -> Iterator[str]:
    for text in itertools.chain.from_iterable(_strings(call.arguments) for call in exchange.calls):
        if hunks := _HUNK.findall(f"{text}\n"):  # A patch copies the lines that it keeps or removes.
            for hunk in hunks:
                yield "\n".join(line[1:] for line in hunk.splitlines() if not line.startswith("+"))
        elif not (text.isalpha() and text.islower()):  # A plain word, such as a state, needs no copying.
            yield text


def _names_and_numbers(exchange: Exchange) -> Iterator[str]:
    for event in exchange.reply:
        yield from dict.fromkeys(_NAME_OR_NUMBER.findall(event.text))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _plain(text: str) -> str:
    return " ".join(_LINE_NUMBER.sub("", text).split())
