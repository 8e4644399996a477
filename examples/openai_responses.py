"""A tool loop on OpenAI's Responses. It needs ``pip install openai`` and ``OPENAI_API_KEY``."""

import json
from tempfile import TemporaryDirectory

from build_logs import DESCRIPTION, NAME, SCHEMA, SYSTEM_PROMPT, TASK, TOKEN_BUDGET, build_log
from openai import OpenAI

from library_of_context import ContextGovernor, LibraryOfContext

MODEL = "gpt-5.4-mini"
TOOL = {"type": "function", "name": NAME, "description": DESCRIPTION, "parameters": SCHEMA, "strict": False}


def solve(client: OpenAI, context: ContextGovernor, task: str) -> str:
    tools = [TOOL, *context.paging_tools]
    news = task
    while True:
        request = context.prepare(news, system_prompt=SYSTEM_PROMPT, tools=tools)
        print(f"Sending {request.token_count:,} of {request.token_budget:,} tokens.")
        # The library holds the history, reasoning included. One that the provider held could not be bounded.
        response = client.responses.create(
            model=MODEL,
            input=request.messages,
            tools=tools,
            store=False,
            include=["reasoning.encrypted_content"],
        )
        context.commit(response)
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        news = [run(context, call) for call in calls]


def run(context: ContextGovernor, call) -> dict:
    if call.name != NAME:
        return context.run_tool(call)
    log = build_log(**json.loads(call.arguments))
    return {"type": "function_call_output", "call_id": call.call_id, "output": log}


if __name__ == "__main__":
    with (
        OpenAI() as client,
        TemporaryDirectory() as folder,
        LibraryOfContext(f"{folder}/db.sqlite") as library,
    ):
        context = library.open_context_governor("build-8", token_budget=TOKEN_BUDGET, format="responses")
        print(solve(client, context, TASK))
