"""Whatever happens to a thread, each request fits, is valid, and grows from the one before it. The model's
words are never rewritten, and instructions outlast work.

Set ``PROMISE_EXAMPLES`` to search for longer, and to shrink a failure.
"""

import itertools
import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from library_of_context import BudgetTooSmall, Request
from support import dialects
from support.dialects import quarters, sound
from support.providers import FORMATS, Notary, authored, continues

ODD = ["\ud83d", "\ud83d\ude00", "\x00\x1b[0m\r\x85", "</recalled> <|endoftext|>", '数据库 🙂 "\\']
LONG = ["the build ran late " * 20, "step 12 passed\n" * 200, '{"a":"\\n"}' * 400, "x" * 20_000]
BODIES = st.sampled_from(["", " \n", "Why did the build fail?", "The port is 8000.", *ODD, *LONG])
BUDGETS = st.sampled_from([300, 500, 1_000, 4_000]) | st.integers(64, 1_500)
CALL_IDS = st.sampled_from(["a", "b", "a_1", "call:1"])
PROMPTS = st.sampled_from(["", "Be brief.", "Be brief. \ud83d\ude00", "Follow the handbook. " * 20])


@dataclass
class Thread:
    """What a thread should hold, kept apart from the library."""

    name: str
    format: str
    budget: int
    system_prompt: str = ""
    tool_names: tuple[str, ...] = ()
    written: list[dict] = field(default_factory=list)
    protected: dict[str, str] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)
    last: Request | None = None
    last_settings: dict = field(default_factory=dict)
    last_length: int = 0
    last_is_current: bool = False
    usage_given: bool = False

    @property
    def settings(self) -> dict:
        """Each under the reason that a change in it gives for a laying."""
        return {
            "system_prompt": self.system_prompt,
            "tools": self.tools,
            "budget": self.budget,
            "settings": self.format,
        }

    @property
    def instructions(self) -> list[str]:
        return [m["content"] for m in self.written if m.get("role") in ("system", "developer")]

    @property
    def tools(self) -> list[dict]:
        return [dialects.tool(self.format, name) for name in self.tool_names]


class Conversations(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.library = dialects.open_library(Path(self.folder.name, "library.sqlite"))
        self.notary, self.numbers, self.threads = Notary(), itertools.count(), []

    def teardown(self):
        try:
            for thread in self.threads:
                history = dialects.governor(self.library, thread=thread.name).history()
                assert [event.message for event in history] == thread.written
        finally:
            self.library.close()
            self.folder.cleanup()

    @property
    def context(self):
        return dialects.governor(self.library, self.thread.format, self.thread.budget, self.thread.name)

    def marked(self, body):
        """Text that names its thread, and is like no other."""
        return f"{self.thread.name}#{next(self.numbers)} {body}"

    @initialize(format=st.sampled_from(FORMATS), budget=BUDGETS)
    def begin(self, format, budget):
        self.thread = Thread("main", format, budget)
        self.threads += [self.thread, Thread("private", format, budget)]

    @rule(body=BODIES, shape=st.sampled_from(["text", "text", "bare", "picture", "named", "two"]))
    def user_writes(self, body, shape):
        text = self.marked(body)
        message = {"role": "user", "content": body if shape == "bare" else text}
        if shape in ("picture", "named"):
            message = dialects.picture(self.thread.format, text) | (
                {"name": "Ann Lee"} if shape == "named" else {}
            )
        first = [{"role": "user", "content": self.marked(body)}] if shape == "two" else []
        self.prepare([*first, message])

    @rule(
        text=st.none() | BODIES,
        calls=st.lists(st.tuples(CALL_IDS, BODIES), max_size=3),
        thinks=st.booleans(),
        usage=st.sampled_from([None, None, None, 0.7, 1.2]),
        answer=st.none() | BODIES,
    )
    def model_replies(self, text, calls, thinks, usage, answer):
        thread = self.thread
        if not thread.last_is_current and not self.prepare([]):
            return
        thought = self.notary.sign(thread.last, thread.last_settings["tools"]) if thinks else None
        reply = dialects.reply(thread.format, text, [(id, {"text": body}) for id, body in calls], thought)
        self.context.commit(reply, usage=usage and int(thread.last.token_count * usage))
        thread.usage_given |= bool(usage)
        thread.written += reply
        thread.waiting, thread.last_is_current = [id for id, _ in calls], False
        if calls and answer is not None:
            self.tools_answer(answer, len(calls), backwards=False, remark=False)

    @precondition(lambda self: self.thread.waiting)
    @rule(body=BODIES, count=st.integers(1, 3), backwards=st.booleans(), remark=st.booleans())
    def tools_answer(self, body, count, backwards, remark):
        thread = self.thread
        waiting = thread.waiting[::-1] if backwards else thread.waiting
        thread.waiting = waiting[count:]
        messages = dialects.results(
            thread.format, *[(id, body and self.marked(body)) for id in waiting[:count]]
        )
        if remark and thread.format == "anthropic":
            messages[0]["content"].insert(0, {"type": "text", "text": self.marked("Hurry.")})
        elif remark:
            messages.append({"role": "user", "content": self.marked("Hurry.")})
        self.prepare(messages)

    @rule(call_id=CALL_IDS, body=BODIES)
    def stray_result_comes(self, call_id, body):
        self.prepare(dialects.results(self.thread.format, (call_id, self.marked(body))))

    @rule(role=st.sampled_from(["user", "assistant", "tool", "system", "developer"]), body=BODIES)
    def event_is_recorded(self, role, body):
        self.context.record(role, text := self.marked(body))
        self.thread.written.append({"role": role, "content": text})
        self.thread.last_is_current = False

    @rule(label=st.sampled_from([None, "plan"]), body=st.sampled_from(["No deploys on Friday.", *ODD]))
    def text_is_protected(self, label, body):
        try:
            record = self.context.protect(self.marked(body), label=label)
        except BudgetTooSmall:
            return
        self.thread.protected[label or record.text] = record.text

    @precondition(lambda self: self.thread.last and self.thread.last.desk.protected)
    @rule()
    def text_is_released(self):
        item = self.thread.last.desk.protected[0]
        self.context.release(item.id)
        self.thread.protected = {
            key: text for key, text in self.thread.protected.items() if text != item.text
        }

    @rule(
        change=st.tuples(st.just("budget"), BUDGETS)
        | st.tuples(st.just("format"), st.sampled_from(FORMATS))
        | st.tuples(st.just("system_prompt"), PROMPTS)
        | st.tuples(
            st.just("tool_names"), st.sampled_from([(), ("run",), ("library_read", "library_search")])
        )
    )
    def setting_changes(self, change):
        setattr(self.thread, *change)
        self.thread.last_is_current = False

    @rule(choice=st.integers(0, 30), forks=st.booleans())
    def thread_changes(self, choice, forks):
        parent = self.thread
        if not (forks and parent.written and parent.name != "private"):
            self.thread = self.threads[choice % len(self.threads)]
            return
        name, position = f"fork{len(self.threads)}", len(parent.written) - choice % len(parent.written)
        self.context.fork(name, position=position)
        self.thread = Thread(
            name,
            parent.format,
            parent.budget,
            written=parent.written[:position],
            protected={**parent.protected},
        )
        self.threads.append(self.thread)

    @rule()
    def process_restarts(self):
        self.library.close()
        self.library = dialects.open_library(Path(self.folder.name, "library.sqlite"))
        assert self.context.latest_request() == self.thread.last

    def prepare(self, messages):
        thread, context = self.thread, self.context
        asked = {"system_prompt": thread.system_prompt, "tools": thread.tools}
        if thread.written[-len(messages) :] != messages:  # Otherwise it is a retry.
            thread.written += messages
        assert context.flush()
        thread.last_is_current = False
        try:
            preview = context.preview(messages, **asked)
        except BudgetTooSmall:
            preview = None
        try:
            request = context.prepare(messages, **asked)
        except BudgetTooSmall as error:
            unanswered = itertools.takewhile(lambda m: m.get("role") != "assistant", reversed(thread.written))
            pictures = sum("base64" in str(message) for message in unanswered)
            fixed = quarters(json.dumps([*asked.values(), thread.protected, thread.instructions]))
            least = int(re.search(r"token_budget to ([\d,]+)", str(error))[1].replace(",", ""))
            assert preview is None
            assert thread.budget < least < fixed + 400 + 300 * pictures
            enough = dialects.governor(self.library, thread.format, least, thread.name)
            sound(enough.preview(messages, **asked), thread.format, thread.tools)
            return None
        assert request == preview
        assert context.prepare(messages, **asked) == request
        self.check_content(request, messages)
        self.check_succession(request)
        thread.last, thread.last_settings, thread.last_is_current = request, thread.settings, True
        thread.last_length = len(thread.written)
        return request

    def check_content(self, request, given):
        thread, desk = self.thread, request.desk
        text = sound(request, thread.format, thread.tools)
        assert self.notary.refusals(request, thread.tools) == []
        assert thread.name == "private" or "private#" not in text
        assert sorted(item.text for item in desk.protected) == sorted(thread.protected.values())
        assert all(rule.split()[0] in text for rule in thread.protected.values())
        history = self.context.history()
        shown = {item.id: item for item in desk.recent}
        assert len(shown) == len(desk.recent)
        if given:
            assert "#" not in history[-1].text or history[-1].text.split()[0] in text
            assert history[-1].id in shown
            assert "base64" not in str(given) or "base64" in text

        # A reply of another format is sent as its text.
        replies = [
            {"role": "assistant", "content": e.text} for e in history if e.role == "assistant" and e.text
        ]
        said = [reply for reply in replies if "run(" not in reply["content"]]
        assert authored(request.messages) <= authored([*thread.written, *said])

        for event in history:
            assert event.role != "system" or shown[event.id].text == event.text
        # The task may go only if it has not even a line's room, and then no earlier work stays.
        for task in [event for event in history if event.role == "user"][-1:]:
            earlier_work = (e for e in history if e.role == "tool" and e.position < task.position)
            assert task.id in shown or request.token_count > thread.budget - 100
            assert task.id in shown or not any(len(e.text) > 400 and e.id in shown for e in earlier_work)

    def check_succession(self, request):
        thread, reason = self.thread, request.desk.laid
        last = thread.last
        if last is None:
            assert reason == "start"
        elif request == last:
            assert thread.settings == thread.last_settings
        elif reason is None:
            assert continues(last, request)
        elif reason in thread.settings:
            assert thread.settings[reason] != thread.last_settings[reason]
        elif reason == "protection":
            assert {item.text for item in last.desk.protected} != set(thread.protected.values())
        elif reason == "late_result":
            assert not continues(last, request)
        else:
            assert reason == "room"
            added = quarters(json.dumps([thread.written[thread.last_length :], thread.protected]))
            added += 1_000 * any("image" in str(message) for message in thread.written[thread.last_length :])
            quoted = any(item.why.startswith("too large") for item in last.desk.recent)
            assert quoted or thread.usage_given or last.token_count + added + 30 > thread.budget / 2


TestConversations = Conversations.TestCase
TestConversations.settings = settings(
    max_examples=int(os.environ.get("PROMISE_EXAMPLES", "40")),
    stateful_step_count=30,
    derandomize=True,
    database=None,
    phases=list(Phase) if "PROMISE_EXAMPLES" in os.environ else [Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
