"""A tool loop on OpenAI's Chat Completions. It needs ``pip install openai`` and ``OPENAI_API_KEY``."""

import json
from tempfile import TemporaryDirectory

from build_logs import DESCRIPTION, NAME, SCHEMA, SYSTEM_PROMPT, TASK, TOKEN_BUDGET, build_log
from openai import OpenAI

from library_of_context import ContextGovernor, LibraryOfContext

MODEL = "gpt-5.4-mini"
TOOL = {"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}


def solve(client: OpenAI, context: ContextGovernor, task: str) -> str:
    tools = [TOOL, *context.paging_tools]
    news = task
    while True:
        request = context.prepare(news, system_prompt=SYSTEM_PROMPT, tools=tools)
        print(f"Sending {request.token_count:,} of {request.token_budget:,} tokens.")
        response = client.chat.completions.create(model=MODEL, messages=request.messages, tools=tools)
        reply = context.commit(response)
        if not (calls := response.choices[0].message.tool_calls):
            return reply.text
        news = [run(context, call) for call in calls]


def run(context: ContextGovernor, call) -> dict:
    if call.function.name != NAME:
        return context.run_tool(call)
    log = build_log(**json.loads(call.function.arguments))
    return {"role": "tool", "tool_call_id": call.id, "content": log}


if __name__ == "__main__":
    with (
        OpenAI() as client,
        TemporaryDirectory() as folder,
        LibraryOfContext(f"{folder}/db.sqlite") as library,
    ):
        context = library.open_context_governor("build-8", token_budget=TOKEN_BUDGET)
        print(solve(client, context, TASK))
