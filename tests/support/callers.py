"""One conversation through each way in. A caller knows only what its user could: no private name is used."""

import asyncio
import json
from itertools import count

import agents
from agents.testing import ModelStep, ScriptedModel, assistant_message
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from library_of_context.langchain import GovernorMiddleware
from library_of_context.openai_agents import GovernedModel
from support import dialects
from support.mock_provider import Reply

BUDGET = 1_500
OPENING = "Hello."
WELCOME = "I can keep track of names for you, and look them up later. " * 4
"""Long enough for the proxy to know a conversation by it, whatever is edited after it."""

_ids = (f"id{n}" for n in count())


class Caller:
    """``say`` holds one exchange, and returns all that was sent to the model for it."""

    is_shared = False

    def __init__(self, library, namespace, thread):
        self.library, self.namespace, self.thread = library, namespace, thread

    def __repr__(self):
        return f"{type(self).__name__}({self.thread})"

    def context(self):
        return self.library.open_context_governor(self.thread, token_budget=BUDGET)

    def history(self):
        return self.context().history()

    def start_again(self):
        """Its thread was erased, and the client drops what it kept."""

    def repeat(self, random):
        """Deliver something again, as a client does that missed the answer."""
        return ""


class Governed(Caller):
    """A governor in Python, or through the socket if the library is connected."""

    def __init__(self, library, namespace, thread, format):
        super().__init__(library, namespace, thread)
        self.format, self.written, self.in_flight = format, [], None

    def context(self):
        return self.library.open_context_governor(self.thread, token_budget=BUDGET, format=self.format)

    def say(self, text, reply):
        sent, context, event_id = self._hand_in(), self.context(), next(_ids)
        sent += repr(context.prepare(text, event_id=event_id))
        context.commit(reply)
        self.written.append((text, event_id))
        return sent

    def repeat(self, random):
        if not self.written:
            return ""
        text, event_id = random.choice(self.written)
        return self._hand_in() + repr(self.context().prepare(text, event_id=event_id))

    def look_up(self, query):
        """The model searches. The answer stays in flight until this caller's next step."""
        sent, context, call_id = self._hand_in(), self.context(), next(_ids)
        sent += repr(context.prepare("Look it up.", tools=context.paging_tools))
        arguments = {"query": query}
        context.commit(dialects.reply(self.format, calls=[(call_id, arguments)], tool="library_search"))
        call = dialects.call(self.format, call_id, "library_search", arguments)
        self.in_flight = context.run_tool(call, token_limit=400)
        return sent + repr(self.in_flight)

    def fork(self, name, position):
        self.context().fork(name, position=position)
        fork = Governed(self.library, self.namespace, name, self.format)
        fork.in_flight = self.in_flight if position is None else None
        return fork

    def start_again(self):
        self.written = []

    def _hand_in(self):
        if self.in_flight is None:
            return ""
        context, answer, self.in_flight = self.context(), self.in_flight, None
        sent = repr(context.prepare(answer, tools=context.paging_tools))
        context.commit("I see.")
        return sent


class Gateway(Caller):
    """A governor through MCP's tools."""

    def __init__(self, library, namespace, thread, tools):
        super().__init__(library, namespace, thread)
        self.tools = tools

    def say(self, text, reply):
        settings = {"thread_id": self.thread, "token_budget": BUDGET}
        sent = self.tools("prepare", input=text, **settings)
        self.tools("commit", reply=reply, **settings)
        return sent + self.tools("search", query=text, thread_id=self.thread)


class Hooked(Caller):
    """A coding agent. Its request gains what its hooks add and what MCP answers."""

    is_shared = True

    def __init__(self, library, namespace, agent, tools):
        super().__init__(library, namespace, f"claude-code:{agent.session}")
        self.agent, self.tools, self.results = agent, tools, []

    def say(self, text, reply):
        sent, question = self.agent.prompt(text), text.rpartition(". ")[2]
        answer = self.tools("search", query=question)
        self.agent.tool(next(_ids), {"query": question}, answer, name="mcp__library__search")
        self.results.append((next(_ids), {"command": "cat notes"}, reply))
        self.agent.tool(*self.results[-1])
        return sent + answer

    def repeat(self, random):
        if self.results:
            self.agent.tool(*random.choice(self.results))
        return ""

    def start_again(self):
        self.results = []


class KeepsHistory(Caller):
    """Sends its whole transcript each time. All of these open with the same words."""

    def __init__(self, library, namespace, thread):
        super().__init__(library, namespace, thread)
        self.transcript = []

    def say(self, text, reply):
        sent = "" if self.transcript else self._exchange(OPENING, f"Welcome, {next(_ids)}. {WELCOME}")
        return sent + self._exchange(text, reply)

    def repeat(self, random):
        """The latest request again. The model says the same."""
        return self._send(self.transcript[:-1], self.transcript[-1]["content"]) if self.transcript else ""

    def start_again(self):
        self.transcript = []

    def _exchange(self, text, reply):
        self.transcript.append({"role": "user", "content": text})
        sent = self._send(list(self.transcript), reply)
        self.transcript.append({"role": "assistant", "content": reply})
        return sent


class Proxied(KeepsHistory):
    """With no thread given, the proxy names one."""

    def __init__(self, library, namespace, thread, client, provider, format):
        super().__init__(library, namespace, thread)
        self.headers = {"X-Library-Thread": thread} if thread else {}
        self.client, self.provider, self.format = client, provider, format

    def start_again(self):
        self.transcript, self.thread = [], self.headers.get("X-Library-Thread")

    def _send(self, messages, reply):
        route, field = {
            "openai": ("chat/completions", "messages"),
            "responses": ("responses", "input"),
            "anthropic": ("messages", "messages"),
        }[self.format]
        self.provider.reply = Reply(reply)
        body = {"model": "mock", "max_tokens": 100, field: messages}
        response = self.client.post(f"/v1/{route}", json=body, headers=self.headers)
        assert response.status_code == 200, response.text
        self.thread = self.headers.get("X-Library-Thread") or response.headers["X-Library-Stored-In"]
        return json.dumps(self.provider.prompts[-1].body)


class _ChatModel(BaseChatModel):
    reply: str
    seen: list

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **_):
        self.seen.extend(messages)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.reply))])


class LangChainAgent(KeepsHistory):
    def _send(self, messages, reply):
        model = _ChatModel(reply=reply, seen=[])
        middleware = GovernorMiddleware(self.library, self.thread, token_budget=BUDGET)
        create_agent(model, middleware=[middleware]).invoke({"messages": messages})
        return repr(model.seen)


class OpenAIAgent(KeepsHistory):
    def _send(self, messages, reply):
        seen = []

        def answer(call):
            seen.append(call.input)
            return [assistant_message(reply)]

        model = ScriptedModel([ModelStep.respond(answer)])
        governed = GovernedModel(model, self.library, self.thread, token_budget=BUDGET)
        asyncio.run(agents.Runner.run(agents.Agent(name="Agent", model=governed), messages))
        return repr(seen)
