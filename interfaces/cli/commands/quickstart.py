"""``libctx quickstart``: a long conversation on a small budget, in a library that is then thrown away."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from rich.console import Console

    from library_of_context.core.request import Request
    from library_of_context.interfaces.context import ContextGovernor

BUDGET_TOKENS = 600
UNBOUNDED_TOKENS = 1_000_000
MODEL_FETCH_SECONDS = 600
SYSTEM_PROMPT = "You are a careful infrastructure engineer."
RULE = "Never interrupt bookings while a ferry is boarding."
QUESTION = "When do the renovations at our port premises force the machine to leave?"
ANSWER = "14 March"


def register(commands: options.Commands) -> None:
    parser = commands.add_parser("quickstart", help="watch a long conversation fit a small budget")
    parser.set_defaults(run=quickstart)


def quickstart(_: argparse.Namespace) -> int:
    from tempfile import TemporaryDirectory

    from library_of_context.interfaces.library import LibraryOfContext

    console = terminal.console()
    exchanges = _conversation()
    console.print("Library of Context", style="bold")
    console.print(
        f"Replaying {2 * len(exchanges)} turns about moving a ferry company's booking system, on a budget of "
        f"{BUDGET_TOKENS} tokens. The replies are scripted; storage, embedding and recall are real."
    )
    with (
        TemporaryDirectory() as folder,
        LibraryOfContext(Path(folder, "library.sqlite"), redis_url="") as library,
        library.open_context_governor("governed", token_budget=BUDGET_TOKENS) as governed,
        library.open_context_governor("whole", token_budget=UNBOUNDED_TOKENS) as whole,
    ):
        request = _replay(governed, exchanges)
        whole_tokens = _replay(whole, exchanges).token_count
    return 0 if _report(console, request, whole_tokens) else 1


def _conversation() -> list[list[str]]:
    """Pairs of the user's words and the reply."""
    script = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    return [paragraph.splitlines() for paragraph in script.split("\n\n")]


def _replay(context: ContextGovernor, exchanges: list[list[str]]) -> Request:
    context.protect(RULE)
    for words, reply in exchanges:
        context.prepare(words, system_prompt=SYSTEM_PROMPT)
        context.commit(reply)
        # A real model's reply takes long enough for embedding to keep up. A script's does not.
        context.flush(timeout=MODEL_FETCH_SECONDS)
    return context.prepare(QUESTION, system_prompt=SYSTEM_PROMPT)


def _report(console: Console, request: Request, whole_tokens: int) -> bool:
    """Show the last request, and return whether it holds the answer."""
    from rich.panel import Panel

    from library_of_context.interfaces.cli.thread_views import draw_desk

    def quote(title: str, text: str, colour: str) -> None:
        console.print("", Panel(terminal.plain(text), title=title, title_align="left", border_style=colour))

    quote("Then the user asks, in other words than before", QUESTION, "blue")
    console.print("", draw_desk(request, console.width))
    evidence = next((item for item in request.desk.recalled if ANSWER in item.text), None)
    if evidence:
        quote("Recalled from the third turn, word for word", evidence.text, "green")
    else:
        terminal.complain("The early turn was not recalled. If a warning above names the model, that is why.")
    saved = 1 - request.token_count / whole_tokens
    console.print(
        f"\nThis request takes {request.token_count:,} tokens; the whole transcript takes {whole_tokens:,}.",
        terminal.plain(f"{saved:.0%} saved.", "bold green"),
    )
    return evidence is not None
