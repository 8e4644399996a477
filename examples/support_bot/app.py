"""A support bot for many users, on one library file. ``docs/many-users.md`` walks through it.

It needs ``pip install fastapi gunicorn openai`` and ``OPENAI_API_KEY``. From this folder:

    gunicorn app:app --preload --workers 2 --worker-class asgi

It trusts the header ``X-User``. Put it behind whatever signs your users in and sets that header.
"""

import os
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse
from openai import AsyncOpenAI
from pydantic import BaseModel

from library_of_context import AsyncContextGovernor, BudgetTooSmall, InvalidInput, LibraryOfContext

MODEL = "gpt-5.4-mini"
TOKEN_BUDGET = 4_000
SYSTEM_PROMPT = "You answer a shop's customers. Use the help pages, and say so when they have no answer."
HELP = Path(__file__).parent / "help"

# With --preload this runs once, before the workers are forked.
library = LibraryOfContext(os.environ.get("SUPPORT_DB", "support.sqlite"))
for pages in filter(Path.is_dir, HELP.iterdir()):
    library.ingest(pages, team="help", labels=[f"lang:{pages.name}"], prune=True)
library.flush()

client = AsyncOpenAI()
app = FastAPI()


class Situation(BaseModel):
    language: Literal["en", "fr"] = "en"
    page: str = "home"


class Message(Situation):
    text: str
    replaces: int | None = None
    """For an edit: the position of the message that this one replaces."""


def user_library(x_user: Annotated[str, Header()]) -> LibraryOfContext:
    # The prefix keeps a user's id from naming a team or any other namespace of ours.
    user = library.in_namespace(f"user:{x_user}")
    user.join_team("help")
    return user


User = Annotated[LibraryOfContext, Depends(user_library)]


def open_chat(user: User, name: str) -> AsyncContextGovernor:
    return AsyncContextGovernor(user.open_context_governor(name, token_budget=TOKEN_BUDGET))


Chat = Annotated[AsyncContextGovernor, Depends(open_chat)]


async def answer(chat: AsyncContextGovernor, text: str | None, situation: Situation) -> StreamingResponse:
    request = await chat.prepare(
        text,
        system_prompt=SYSTEM_PROMPT,
        ephemeral=f"It is {datetime.now(UTC):%Y-%m-%d %H:%M} UTC. The open page is {situation.page}.",
        labels=[f"lang:{situation.language}"],
    )
    stream = await client.chat.completions.create(
        model=MODEL, messages=request.messages, stream=True, stream_options={"include_usage": True}
    )

    async def relay() -> AsyncIterator[str]:
        pieces, usage = [], None
        async with stream:
            async for chunk in stream:
                usage = chunk.usage or usage
                if chunk.choices and (piece := chunk.choices[0].delta.content):
                    pieces.append(piece)
                    yield piece
        # If the stream breaks off, this is not reached. The message stays unanswered, and can be asked again.
        if await chat.history(limit=1):  # If the user has left meanwhile, a reply would store the name again.
            await chat.commit("".join(pieces), usage=usage, model=MODEL)

    return StreamingResponse(relay(), media_type="text/plain")


@app.post("/chats/{name}/messages")
async def send(chat: Chat, message: Message) -> StreamingResponse:
    if message.replaces is not None:
        await chat.rewind(to=message.replaces - 1)
    return await answer(chat, message.text, message)


@app.post("/chats/{name}/regenerate")
async def regenerate(chat: Chat, situation: Situation) -> StreamingResponse:
    if not await chat.history(limit=1):
        raise HTTPException(404, "This chat has no message to answer.")
    await chat.rewind()
    return await answer(chat, None, situation)


@app.get("/chats/{name}/messages")
async def history(chat: Chat) -> list[dict]:
    events = [event for event in await chat.history() if event.state != "erased"]
    return [{"position": event.position, "role": event.role, "text": event.text} for event in events]


@app.put("/me/instructions", status_code=204)
def set_instructions(user: User, text: Annotated[str, Body(embed=True, max_length=500)]) -> None:
    """An instruction on the operator shelf is in every request of the user's chats."""
    earlier = [note.id for note in user.notes(labels=["setting:instructions"])]
    if text.strip():
        user.note(
            f"The customer asks for this, where it does not go against the rules above: {text}",
            shelf="operator",
            source="the customer",
            basis="reported",
            labels=["setting:instructions"],
        )
    if earlier:
        user.forget(earlier)


@app.delete("/me")
def leave(user: User) -> dict:
    report = user.forget(everything=True)
    return {"erased": report.records, "complete": not report.leftovers}


@app.exception_handler(InvalidInput)
@app.exception_handler(BudgetTooSmall)
def refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_code=400)
