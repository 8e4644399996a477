"""A real proxy process before a mock provider, and the official SDKs as its clients."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anthropic
import openai

from library_of_context.core.formats import FORMATS
from support.commands import LIBCTX
from support.processes import stopped_gently

KEY = "sk-mock-4f9a1c77e0d2"
TOOL = ("look", "Look something up.", {"type": "object", "properties": {"n": {"type": "integer"}}})


@contextmanager
def proxying(database: Path, upstream: str, *flags: object) -> Iterator[str]:
    """Gives the base URL. What it logs goes to ``proxy.log`` beside the library."""
    command = [*LIBCTX, "proxy", "--db", database, "--upstream", upstream, "--port", 0, *flags]
    with (
        database.with_name("proxy.log").open("a") as log,
        stopped_gently(*command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        url = process.stdout.readline().rstrip()
        assert url, Path(log.name).read_text()
        yield url


class Agent:
    """Keeps its whole transcript, with every null and extra field that the SDK gives a reply.

    The transcript goes in ``extra_body``, which spares the SDK its slow walk over every message.
    """

    def __init__(self, url: str, format: str, *, thread: str | None = None, stream: bool = False) -> None:
        self.format, self.stream, self.transcript = format, stream, []
        self.model = "mock"
        headers = {"X-Library-Thread": thread} if thread else {}
        sdk, base = (anthropic.Anthropic, url) if format == "anthropic" else (openai.OpenAI, f"{url}/v1")
        self.client = sdk(base_url=base, api_key=KEY, max_retries=0, default_headers=headers)

    def __enter__(self) -> "Agent":
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def say(self, text: str) -> None:
        self.transcript.append({"role": "user", "content": text})

    def step(self, result: str = "") -> None:
        """One request. Each call in its reply gets the result."""
        common = {"model": self.model, "tools": [FORMATS[self.format].tool(*TOOL)]}
        getattr(self, f"_{self.format}")(common, result)

    def _openai(self, common: dict, result: str) -> None:
        api = self.client.chat.completions
        body = {"messages": [{"role": "developer", "content": "Be brief."}, *self.transcript]}
        if self.stream:
            with api.stream(messages=[], extra_body=body | common, model=self.model) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = api.create(messages=[], extra_body=body, **common).choices[0].message
        self.transcript.append(message.model_dump())
        for call in message.tool_calls or ():
            self.transcript.append({"role": "tool", "tool_call_id": call.id, "content": result})

    def _responses(self, common: dict, result: str) -> None:
        arguments = common | {
            "instructions": "Be brief.",
            "input": [],
            "extra_body": {"input": self.transcript},
        }
        if self.stream:
            with self.client.responses.stream(**arguments) as stream:
                output = stream.get_final_response().output
        else:
            output = self.client.responses.create(**arguments).output
        self.transcript += [item.model_dump(warnings=False) for item in output]
        for call in (item for item in output if item.type == "function_call"):
            self.transcript.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": result}
            )

    def _anthropic(self, common: dict, result: str) -> None:
        arguments = common | {"system": "Be brief.", "max_tokens": 100, "messages": []}
        arguments["extra_body"] = {"messages": self.transcript}
        if self.stream:
            with self.client.messages.stream(**arguments) as stream:
                content = stream.get_final_message().content
        else:
            content = self.client.messages.create(**arguments).content
        self.transcript.append(
            {"role": "assistant", "content": [b.model_dump(warnings=False) for b in content]}
        )
        calls = [block for block in content if block.type == "tool_use"]
        if results := [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call in calls]:
            self.transcript.append({"role": "user", "content": results})
