"""The tools that write. Each answers in a line.

Only the owner writes or retires standing instructions, because they open every later brief. Otherwise a
model that has read a hostile page could give orders to later sessions.
"""

from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.note_types import BASES, CHECK_KINDS, MARKS, Category, Shelf
from library_of_context.core.notes import Note, standing_of
from library_of_context.core.validation import check_choice, check_name, check_text, shown
from library_of_context.interfaces.arguments import check_author
from library_of_context.interfaces.mcp.tool import TEXT, TEXTS, Caller, Tool, one_of
from library_of_context.producers.notes import writer

_SHELVES: tuple[Shelf, ...] = ("shared", "agent")
_CATEGORIES: tuple[Category, ...] = ("decision", "finding", "open")


def add(caller: Caller, **arguments: Any) -> str:
    return f"Stored as {caller.library.add(**arguments).id}."


def note(caller: Caller, **arguments: Any) -> str:
    if arguments.get("shelf") == "operator" or arguments.get("category") == "instruction":
        raise InvalidInput(
            "Standing instructions are the owner's to write, with `libctx note --shelf operator`. "
            "Note this as a decision on the shared shelf."
        )
    if "supersedes" in arguments:
        _check_not_instruction(caller, check_name(arguments["supersedes"], "supersedes"))
    for name, choices in (("shelf", _SHELVES), ("category", _CATEGORIES)):
        if name in arguments:
            check_choice(arguments[name], name, choices)
    written = caller.library.note(author=caller.name, **arguments)
    lines = [f"Noted as {written.id}."]
    if written.similar:
        lines.append(f"Nearly the same as {', '.join(written.similar)}; mark any that this supersedes.")
    if any(check.kind == "shell" for check in written.checks):
        lines.append("A shell check runs only once the owner has approved it.")
    return " ".join(lines)


def mark(caller: Caller, *, id: str, **arguments: Any) -> str:
    _check_not_instruction(caller, id)
    marked = caller.library.mark(id, author=caller.name, **arguments)
    return f"{marked.id} is {standing_of(marked)}."


def promote(caller: Caller, **arguments: Any) -> str:
    promotion = caller.library.promote(author=caller.name, **arguments)
    if promotion.status == "proposed":
        return f"Proposed as {promotion.id}. The team sees it once the owner approves."
    if promotion.record_id is None:
        return f"The owner has withdrawn the proposal {promotion.id}."
    return f"The {'team' if promotion.team else 'project'} sees it as {promotion.record_id}."


def handoff(caller: Caller, *, author: str | None = None, **parts: Any) -> str:
    written, replaced = writer.write_session_handoff(
        caller.engine.store,
        caller.namespace,
        {name: check_text(text, name) for name, text in parts.items()},
        check_author(author) or caller.name,
        caller.began_micros,
    )
    answer = f"Stored as {written.id}. It leads the next brief."
    if replaced:
        answer += (
            f" It replaces {', '.join(replaced)}, which left work open. Note what remains of that as open."
        )
    return answer


def _check_not_instruction(caller: Caller, note_id: str) -> None:
    found = caller.library.read(note_id)
    if isinstance(found, Note) and (found.shelf == "operator" or found.category == "instruction"):
        raise InvalidInput(
            f"{shown(note_id)} is the owner's to change, with `libctx mark`. Note your objection as open."
        )


_CHECK = {"type": "object", "properties": {"kind": one_of(CHECK_KINDS), "target": TEXT, "expected": TEXT}}

TOOLS = (
    Tool(add, "Store any text for later search.", {"text": TEXT, "labels": TEXTS}, required=["text"]),
    Tool(
        note,
        "Keep a short fact for later sessions. source: who or what says so. "
        "To correct a note, pass its id in supersedes, and why.",
        {
            "text": TEXT,
            "source": TEXT,
            "basis": one_of(BASES),
            "category": one_of(_CATEGORIES),
            "shelf": one_of(_SHELVES),
            "labels": TEXTS,
            "cites": TEXTS,
            "supersedes": TEXT,
            "why": TEXT,
            "checks": {"type": "array", "items": _CHECK},
        },
        required=["text", "source", "basis"],
    ),
    Tool(
        mark,
        "Retire a note. Unless resolved, name its successor.",
        {"id": TEXT, "mark": one_of(MARKS), "why": TEXT, "successor": TEXT},
        required=["id", "mark", "why"],
    ),
    Tool(
        promote,
        "Copy a thread's record to the project, or propose a record to a team.",
        {"id": TEXT, "team": TEXT},
        required=["id"],
    ),
    Tool(
        handoff,
        "Call when finishing work. author: your role, if one of several agents.",
        {"done": TEXT, "decided": TEXT, "open": TEXT, "next": TEXT, "author": TEXT},
    ),
)
