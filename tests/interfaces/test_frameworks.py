"""The adapters, each with its real framework and a scripted model that judges every request."""

import asyncio
import json
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing

import agents
import pytest
from agents.extensions.handoff_filters import remove_all_tools
from agents.run import ModelInputData
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, RemoveMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from openai.types.responses import ResponseReasoningItem
from pydantic import BaseModel

from library_of_context import BudgetTooSmall, InvalidInput, connect
from library_of_context.interfaces.frameworks.conversation import Conversation
from library_of_context.langchain import GovernorMiddleware
from library_of_context.openai_agents import GovernedModel
from library_of_context.text.tokens import counter_for
from support.providers import recount, refusals
from support.serving import serving

BUDGET, BUILDS = 2_000, 14
INSTRUCTIONS = "You look into failed builds, and say only what the logs show. " * 25
ABOUT_THE_TOOL = "Fetch the log of one build, given its number, from the build server. " * 22
DETAIL = "The vendored zlib stays at 1.2.13."
TASK, QUESTION = "Read the logs of all the builds.", "Which version of zlib is vendored?"
THREAD = {"configurable": {"thread_id": "builds"}}


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    agents.set_tracing_disabled(True)


def build_log(build: int) -> str:
    steps = "\n".join(f"step {n} of build {build} passed" for n in range(20))
    return DETAIL if build == 1 else steps


class Script:
    """Reads each log and says so, and then answers. A number stands for a call."""

    def __init__(self, library, format):
        self.context, self.format, self.requests = library.open_context_governor("builds"), format, []
        self.replies = [*range(1, BUILDS + 1), "All passed.", "1.2.13"]

    def reply_to(self, messages, tools):
        assert refusals(self.format, messages) == []
        counted = self.context.latest_request().token_count
        assert recount(messages, None, tools, counter_for(None).count) <= counted <= BUDGET
        assert [message.get("content") for message in messages].count(INSTRUCTIONS) == 1
        self.requests.append(json.dumps(messages))
        return self.replies[len(self.requests) - 1]

    def check(self):
        *_, end_of_first_run, second_run = self.requests
        assert DETAIL not in end_of_first_run
        assert re.search(f"<recalled>[^<]*{DETAIL}", second_run)
        assert "All passed." in second_run
        events = self.context.history()
        roles = ["user", *["assistant", "tool"] * BUILDS, "assistant", "user", "assistant"]
        assert [event.role for event in events] == roles
        assert [event.text for event in events[2:-3:2]] == [build_log(n + 1) for n in range(BUILDS)]
        assert [event.text for event in events[-3:]] == ["All passed.", QUESTION, "1.2.13"]


class ChatModel(BaseChatModel):
    answer: Callable
    tools: list[dict] | None = None

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.model_copy(update={"tools": [convert_to_openai_tool(tool) for tool in tools]})

    def _generate(self, messages, stop=None, run_manager=None, **_):
        return ChatResult(generations=[ChatGeneration(message=self.answer(messages, self.tools))])


def langchain_run(library, script, *, way, checkpointer):
    def answer(messages, tools):
        if isinstance(reply := script.reply_to(convert_to_openai_messages(messages), tools), str):
            return AIMessage(reply)
        if reply > 1:
            assert messages[-2].additional_kwargs == {"signature": reply - 1}
        call = {"name": "build_log", "args": {"build": reply}, "id": f"call_{reply}"}
        return AIMessage("", tool_calls=[call], additional_kwargs={"signature": reply})

    def run(text):
        agent = create_agent(
            ChatModel(answer=answer),
            [tool(build_log, description=ABOUT_THE_TOOL)],
            system_prompt=INSTRUCTIONS,
            middleware=[GovernorMiddleware(library, token_budget=BUDGET)],
            checkpointer=checkpointer,
        )
        state = {"messages": [{"role": "user", "content": text}]}
        return agent.invoke(state, THREAD) if way == "sync" else asyncio.run(agent.ainvoke(state, THREAD))

    return run


@pytest.mark.parametrize("resends", [False, True])
@pytest.mark.parametrize("way", ["sync", "async"])
def test_a_langchain_agent_outgrows_its_budget(library, way, resends):
    script = Script(library, "openai")
    run = langchain_run(library, script, way=way, checkpointer=InMemorySaver() if resends else None)

    run(TASK)
    state = run(QUESTION)

    script.check()
    assert len(state["messages"]) == (2 * BUILDS + 4 if resends else 2)


def test_a_langchain_agent_on_a_connected_library(tmp_path):
    with serving(tmp_path / "library.sqlite") as governor, connect(governor.socket) as library:
        script = Script(library, "openai")
        run = langchain_run(library, script, way="sync", checkpointer=InMemorySaver())
        run(TASK)
        run(QUESTION)
        script.check()


def test_a_structured_answer_is_counted_and_stored_with_its_result(library):
    class Verdict(BaseModel):
        passed: bool

    def answer(messages, tools):
        request = library.open_context_governor("t").latest_request()
        assert (
            recount(convert_to_openai_messages(messages), None, tools, counter_for(None).count)
            <= request.token_count
        )
        return AIMessage("", tool_calls=[{"name": "Verdict", "args": {"passed": True}, "id": "call_1"}])

    middleware = [GovernorMiddleware(library, "t")]
    agent = create_agent(
        ChatModel(answer=answer), response_format=ToolStrategy(Verdict), middleware=middleware
    )

    assert agent.invoke({"messages": ["Did it pass?"]})["structured_response"] == Verdict(passed=True)
    assert [event.role for event in library.open_context_governor("t").history()] == [
        "user",
        "assistant",
        "tool",
    ]


def test_a_langchain_run_needs_a_thread(library):
    agent = create_agent(ChatModel(answer=print), middleware=[GovernorMiddleware(library)])
    with pytest.raises(InvalidInput, match="no thread"):
        agent.invoke({"messages": ["Hello"]})


@pytest.mark.parametrize("resends", [False, True])
@pytest.mark.parametrize("way", ["sync", "async", "streamed"])
def test_an_openai_agent_outgrows_its_budget(library, way, resends):
    def answer(call):
        tools = [
            {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "parameters": t.params_json_schema,
            }
            for t in call.tools
        ]
        reply = script.reply_to([{"role": "system", "content": call.system_instructions}, *call.input], tools)
        if isinstance(reply, str):
            return [assistant_message(reply)]
        return [function_call("build_log", {"build": reply}, call_id=f"call_{reply}")]

    async def stream(*arguments, **options):
        result = agents.Runner.run_streamed(*arguments, **options)
        assert [event async for event in result.stream_events()]
        return result

    def run(text):
        agent = agents.Agent(
            name="Investigator",
            instructions=INSTRUCTIONS,
            tools=[agents.function_tool(build_log, description_override=ABOUT_THE_TOOL)],
            model=GovernedModel(model, library, "builds", token_budget=BUDGET),
        )
        runner = {"sync": agents.Runner.run_sync, "async": agents.Runner.run, "streamed": stream}[way]
        result = runner(agent, text, session=session if resends else None, max_turns=BUILDS + 1)
        return (result if way == "sync" else asyncio.run(result)).final_output

    script = Script(library, "responses")
    model = ScriptedModel([ModelStep.respond(answer)] * len(script.replies))
    with closing(agents.SQLiteSession("builds")) as session:
        assert [run(TASK), run(QUESTION)] == ["All passed.", "1.2.13"]

    script.check()


def test_history_that_the_provider_keeps_is_refused(library):
    agent = agents.Agent(name="A", model=GovernedModel(ScriptedModel(), library, "t"))
    with pytest.raises(InvalidInput, match="previous_response_id"):
        asyncio.run(agents.Runner.run(agent, "Hello", previous_response_id="resp_1"))


def test_the_variables_of_an_openai_agents_stored_prompt_are_counted(library):
    def run(report):
        model = GovernedModel(ScriptedModel([[assistant_message("Up.")]]), library, "t", token_budget=BUDGET)
        agent = agents.Agent(name="A", model=model, prompt={"id": "pmpt_1", "variables": {"report": report}})
        return asyncio.run(agents.Runner.run(agent, "Sum it up.")).final_output

    assert run("Sales rose.") == "Up."
    with pytest.raises(BudgetTooSmall, match="prompt variables"):
        run("Sales rose. " * BUDGET)


def said(words):
    """Capitals are the model's."""
    return [{"role": "assistant" if word.isupper() else "user", "content": word} for word in words.split()]


LONG = " ".join(f"u{n} A{n}" for n in range(40))


@pytest.mark.parametrize(
    ("stored", "given", "held"),
    [
        pytest.param("", "a B c", "a B c", id="joined midway"),
        pytest.param("a B c", "a B c", "a B c", id="a retry"),
        pytest.param("a", "a", "a", id="a retry of the first request"),
        pytest.param("yes OK", "yes", "yes OK yes", id="the same words alone"),
        pytest.param("yes OK yes OK", "yes OK yes OK yes", "yes OK yes OK yes", id="the same words resent"),
        pytest.param("a B c D", "c D e", "c D e", id="a trimmed history"),
        pytest.param("a B c D", "summary D e", "summary D e", id="a summarised history"),
        pytest.param("a B c", "a B e", "a B e", id="a failed run's input dropped"),
        pytest.param("a B c D", "a B c EDITED e", "a B c EDITED e", id="an edited reply"),
        pytest.param("a B c D", "a B c", "a B c", id="a regeneration"),
        pytest.param(LONG, f"{LONG} e", f"{LONG} e", id="a long history"),
        pytest.param(LONG, "u0 A0 e", "u0 A0 e", id="rewound far"),
    ],
)
def test_the_thread_holds_what_the_framework_does(library, stored, given, held):
    context = library.open_context_governor("t")
    for message in said(stored):
        context.record(message["role"], message)

    sent = Conversation(library, "t", "openai").prepare(said(given), [])

    assert [event.text for event in context.history()] == held.split()
    assert sent == said(held)


class Office:
    """A clerk, who can look up salaries and hand off to a writer. Each has a model of its own."""

    def __init__(self, library, *replies, input_filter=None, streamed=False, timeout=None, **options):
        def answer(call):
            self.seen.append(json.dumps(call.input))
            reply = replies[len(self.seen) - 1]
            is_call = reply in ("salaries", "transfer_to_writer")
            return [function_call(reply, {}, call_id=reply) if is_call else assistant_message(reply)]

        def salaries() -> str:
            """Look up the salaries."""
            return "Ida: 91,000"

        def agent(name, **more):
            model = GovernedModel(ScriptedModel([ModelStep.respond(answer)] * len(replies)), library, "t")
            return agents.Agent(
                name, model=model, model_settings=agents.ModelSettings(timeout=timeout), **more
            )

        self.seen, self.streamed, self.options = [], streamed, options
        onward = agents.handoff(agent("writer"), input_filter=input_filter)
        self.clerk = agent("clerk", tools=[agents.function_tool(salaries)], handoffs=[onward])

    def run(self, *texts):
        """Returns the last request."""

        async def run(text):
            if not self.streamed:
                return await agents.Runner.run(self.clerk, text, **self.options)
            result = agents.Runner.run_streamed(self.clerk, text, **self.options)
            return [event async for event in result.stream_events()]

        for text in texts:
            asyncio.run(run(text))
        return self.seen[-1]


@pytest.fixture(params=[False, True], ids=["no session", "session"])
def session(request):
    with closing(agents.SQLiteSession("t")) as session:
        yield session if request.param else None


def without_figures(items):
    return json.loads(json.dumps(items).replace("91,000", "[private]"))


def redact_history(data):
    history = data.input_history
    return data if isinstance(history, str) else data.clone(input_history=tuple(without_figures(history)))


def drop_history(data):
    return data.clone(input_history="Write about Ida's salary.", pre_handoff_items=(), new_items=())


@pytest.mark.parametrize("of_the_run", [False, True])
@pytest.mark.parametrize("input_filter", [remove_all_tools, redact_history, drop_history])
def test_no_earlier_run_gets_past_a_handoffs_filter(library, session, input_filter, of_the_run):
    config = agents.RunConfig(handoff_input_filter=input_filter)
    options = {"run_config": config} if of_the_run else {"input_filter": input_filter}
    replies = "salaries", "I have them.", "transfer_to_writer", "Done."
    office = Office(library, *replies, session=session, **options)

    sent = office.run("Look up the salaries.", "Write about Ida's salary.")

    assert ["91,000" in each for each in office.seen] == [False, True, True, False]
    assert sent.count("Write about") == 1
    assert ("I have them." in sent) is (session is not None and input_filter is not drop_history)


def test_a_handoff_with_no_filter_keeps_earlier_runs(library, session):
    office = Office(library, "salaries", "I have them.", "transfer_to_writer", "Done.", session=session)
    assert office.run("Look up the salaries.", "Write to the staff.").count("91,000") == 1


@pytest.mark.parametrize("keep", [without_figures, lambda items: items[-1:]], ids=["redacts", "drops"])
def test_no_earlier_run_gets_past_a_filter_of_the_models_input(library, session, keep):
    def input_filter(data):
        return ModelInputData(keep(data.model_data.input), data.model_data.instructions)

    config = agents.RunConfig(call_model_input_filter=input_filter)
    office = Office(library, "Ida earns 91,000.", "Yes.", session=session, run_config=config)
    assert "91,000" not in office.run("What does Ida earn?", "Are you sure what Ida earns?")


@pytest.mark.parametrize("timeout", [None, 600])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_first_message_that_is_taken_out_of_a_session_is_not_sent_again(library, streamed, timeout):
    with closing(agents.SQLiteSession("t")) as session:
        office = Office(library, "Sent.", "Sent.", session=session, streamed=streamed, timeout=timeout)
        office.run("Pay Tom.")
        asyncio.run(session.clear_session())
        assert "Tom" not in office.run("Pay Ida.")


@pytest.mark.parametrize("thread_id", [None, "fixed"])
def test_a_first_message_that_is_edited_in_a_checkpoint_is_not_sent_again(library, thread_id):
    seen = []
    agent = create_agent(
        ChatModel(answer=lambda messages, _: seen.append(messages) or AIMessage("Sent.")),
        middleware=[GovernorMiddleware(library, thread_id)],
        checkpointer=InMemorySaver(),
    )
    mistaken = agent.invoke({"messages": ["Pay Tom."]}, THREAD)["messages"]

    agent.invoke({"messages": [*(RemoveMessage(each.id) for each in mistaken), "Pay Ida."]}, THREAD)

    assert [message.content for message in seen[-1]] == ["Pay Ida."]


def test_an_openai_agents_picture_passes_and_claudes_stale_thinking_does_not(library):
    def screenshot():
        """Picture the screen."""
        return [
            agents.ToolOutputText(text="A line.\n" * 60),
            agents.ToolOutputImage(file_id="file_1", detail="low"),
        ]

    def answer(call):
        seen.append(call.input)
        if (n := len(seen) - 1) == 10:
            return [assistant_message("It is dark.")]
        signed = {"encrypted_content": str(n), "provider_data": {"model": "anthropic/claude-sonnet"}}
        thought = ResponseReasoningItem(id=f"rs_{n}", type="reasoning", summary=[], **signed)
        return [thought, function_call("screenshot", {}, call_id=f"call_{n}")]

    seen = []
    model = GovernedModel(ScriptedModel([ModelStep.respond(answer)] * 11), library, "t", token_budget=1_500)
    agent = agents.Agent(name="A", model=model, tools=[agents.function_tool(screenshot)])

    asyncio.run(agents.Runner.run(agent, "What is on the screen?", max_turns=11))

    thoughts = [
        (sent[:n], item) for sent in seen for n, item in enumerate(sent) if "encrypted_content" in item
    ]
    assert all(before == seen[int(item["encrypted_content"])] for before, item in thoughts)
    assert (len(thoughts) > 3, len(seen[-1]) < 21) == (True, True)
    assert seen[-1][-1]["output"][1]["file_id"] == "file_1"


def test_protected_text_joins_an_openai_agents_instructions(library):
    library.open_context_governor("t").protect("Never push to main.")
    seen = []
    model = ScriptedModel([ModelStep.respond(lambda call: seen.append(call) or [assistant_message("No.")])])
    agent = agents.Agent(name="A", instructions="Be brief.", model=GovernedModel(model, library, "t"))

    asyncio.run(agents.Runner.run(agent, "Push it."))

    assert seen[0].system_instructions == "Be brief.\n\nNever push to main."


@pytest.mark.parametrize("erased", [0, 1])
def test_a_resent_message_stays_erased(library, erased):
    conversation, context = Conversation(library, "t", "openai"), library.open_context_governor("t")
    conversation.prepare(said("walrus"), [])
    conversation.commit(said("NARWHAL"), None, None)
    gone = context.history()[erased]
    library.forget([gone.id], thread_id="t")

    sent = conversation.prepare(said("walrus NARWHAL next"), [])

    assert gone.text not in json.dumps(sent)
    assert len(context.history()) == 3


@pytest.mark.parametrize(
    ("module", "package", "extra"), [("langchain",) * 3, ("openai_agents", "agents", "openai-agents")]
)
def test_a_missing_extra_is_named(module, package, extra):
    program = f"import sys; sys.modules[{package!r}] = None; import library_of_context.{module}"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert run.stderr.endswith(f"pip install '.[{extra}]'\n")
