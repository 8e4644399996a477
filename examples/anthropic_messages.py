"""A tool loop on Anthropic's Messages. It needs ``pip install anthropic`` and ``ANTHROPIC_API_KEY``."""

from tempfile import TemporaryDirectory

from anthropic import Anthropic
from build_logs import DESCRIPTION, NAME, SCHEMA, SYSTEM_PROMPT, TASK, TOKEN_BUDGET, build_log

from library_of_context import ContextGovernor, LibraryOfContext

MODEL = "claude-sonnet-5-6"
TOOL = {"name": NAME, "description": DESCRIPTION, "input_schema": SCHEMA}


def solve(client: Anthropic, context: ContextGovernor, task: str) -> str:
    tools = [TOOL, *context.paging_tools]
    news = task
    while True:
        request = context.prepare(news, system_prompt=SYSTEM_PROMPT, tools=tools)
        print(f"Sending {request.token_count:,} of {request.token_budget:,} tokens.")
        response = client.messages.create(
            model=MODEL, max_tokens=4_000, system=request.system, messages=request.messages, tools=tools
        )
        reply = context.commit(response)
        if not (calls := [block for block in response.content if block.type == "tool_use"]):
            return reply.text
        # The results of parallel calls can be a message each: the request joins them into one.
        news = [run(context, call) for call in calls]


def run(context: ContextGovernor, call) -> dict:
    if call.name != NAME:
        return context.run_tool(call)
    result = {"type": "tool_result", "tool_use_id": call.id, "content": build_log(**call.input)}
    return {"role": "user", "content": [result]}


if __name__ == "__main__":
    with (
        Anthropic() as client,
        TemporaryDirectory() as folder,
        LibraryOfContext(f"{folder}/db.sqlite") as library,
    ):
        context = library.open_context_governor("build-8", token_budget=TOKEN_BUDGET, format="anthropic")
        print(solve(client, context, TASK))
