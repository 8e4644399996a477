"""What a laying keeps, and in which order it gives things up. There is no library here, only values."""

import json
from datetime import UTC, datetime

import pytest

from library_of_context.core import inputs
from library_of_context.core.formats import FORMATS
from library_of_context.core.records import Event
from library_of_context.governor.desk.budget import Limits
from library_of_context.governor.desk.fit import Fitter
from library_of_context.governor.desk.head import Head
from library_of_context.governor.desk.history import read_history
from library_of_context.governor.desk.lay import Laying, TooSmall
from library_of_context.governor.desk.recall import Recalled
from library_of_context.governor.desk.render import Renderer, conversation
from support.dialects import quarters, reply, results
from support.providers import FORMATS as FORMAT_NAMES
from support.providers import authored, refusals, template_refusals

every_format = pytest.mark.parametrize("format", FORMAT_NAMES)
TASK = "Move the parsers into one package, and keep their public names as they are."
CLAUDE_CODE = "You are Claude Code."


def lay(messages, format="openai", budget=3_000, system_prompt="", read_tool=None):
    message_format, events = FORMATS[format], []
    for n, message in enumerate(messages, 1):
        made = inputs.from_message(message, "message", message_format)
        fields = {"text": made.reading.text, "role": made.reading.role, "format": made.format}
        events.insert(0, Event(id=f"id{n}", at=datetime.now(UTC), position=n, message=message, **fields))
    renderer = Renderer(message_format, quarters, read_tool)
    where = {"system_prompt": system_prompt, "input_position": len(events), "budget_tokens": budget}
    history = read_history(events, events, message_format, **where)
    parts = Fitter(renderer, []), Limits(budget, budget), Recalled(renderer), None, None
    entries = Laying(Head.of(renderer, "", [], []), history, *parts).selected()
    sent, system = message_format.assemble([], conversation(entries, message_format), [])
    assert sum(each.tokens for each in entries) <= budget
    assert refusals(format, sent, system) == []
    assert authored(sent) <= authored(messages)
    return sent


def user(*texts, kind="text"):
    return {"role": "user", "content": [{"type": kind, "text": t} for t in texts] if texts[1:] else texts[0]}


def step(format, tool, result, **arguments):
    return [*reply(format, calls=[("a", arguments)], tool=tool), *results(format, ("a", result))]


def work(format, count, name="other"):
    """Reads of files that are never used again."""
    reads = (step(format, "read", f"{name} text {n}\n" * 40, path=f"{name}{n}.py") for n in range(count))
    return [message for read in reads for message in read]


@every_format
def test_the_task_a_later_rule_and_the_newest_plan_outlast_the_work(format):
    def plan(state):
        return step(format, "todo", "Saved.", items=[{"do": f"split the lexer, {state}", "status": state}])

    thread = [user(TASK), *plan("pending"), *work(format, 20), *reply(format, "One part is done.")]
    thread += [user("Never touch the vendored copy."), *plan("in_progress"), *work(format, 20, "more")]
    for n in range(80):
        thread += [
            *reply(format, f"Part {n} is done."),
            user(f"Go on with part {n}."),
            *work(format, 1, f"p{n}_"),
        ]
    text = json.dumps(lay(thread, format))
    assert all(words in text for words in (TASK, "Never touch", "lexer, in_progress", "with part 79"))
    assert "lexer, pending" not in text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("update_todo_list", {"todos": "[x] Read the code\n[-] split the lexer\n[ ] Test"}),
        ("track", {"items": [{"do": "split the lexer", "status": "not-started"}, {"status": "blocked"}]}),
        ("set_plan", {"text": "First split the lexer, and then test."}),
    ],
)
def test_a_plan_stays_in_any_of_the_forms_that_agents_write(tool, arguments):
    thread = [user(TASK), *step("openai", tool, "Saved.", **arguments), *work("openai", 40)]
    assert any("split the lexer" in text for text in authored(lay(thread)))


@pytest.mark.parametrize(
    ("tool", "arguments"), [("skill", {"name": "audit"}), ("read", {"path": "skills/audit/SKILL.md"})]
)
def test_a_skill_that_any_agent_loaded_stays(tool, arguments):
    thread = [user(TASK), *step("openai", tool, "Check twice.\n" * 30, **arguments), *work("openai", 60)]
    assert json.dumps(lay(thread)).count("Check twice.") == 30


def test_what_the_user_said_once_outlasts_routine_messages():
    fact = "Our staging database listens on 6543, unlike production."
    thread = [user(TASK), *work("openai", 2), *reply("openai", "Done."), user(fact)]
    thread += step("openai", "ask_user", "The user chose: keep the old lexer.", question="Which lexer?")
    for n in range(80):
        thread += [*reply("openai", "Done."), user(f"Now do part {n}."), *work("openai", 1, f"p{n}_")]
    text = json.dumps(lay(thread, budget=4_000))
    assert all(words in text for words in (fact, "keep the old lexer", "do part 79"))
    assert "do part 0" not in text


@every_format
@pytest.mark.parametrize("form", ["Observation: {}", "<tool_response>\n{}\n</tool_response>"])
def test_a_result_that_comes_as_a_users_message_is_not_taken_for_the_task(format, form):
    thread = [user(TASK)]
    for n in range(40):
        thread += [*reply(format, f"Action: read part{n}.py"), user(form.format(f"Text of part {n}.\n" * 30))]
    sent = lay(thread, format)
    text = json.dumps(sent)
    assert TASK in text
    assert [n for n in range(40) if f"read part{n}.py" in text] == [
        n for n in range(40) if f"of part {n}." in text
    ]
    assert ("of part 0." in text, "of part 39." in text) == (False, True)
    assert format != "openai" or template_refusals(sent) == []


def test_a_cut_result_keeps_what_its_call_looked_for():
    lines = [f"Clause {n} concerns delivery.\n" for n in range(900)]
    lines[::30] = [f"Section {name * 4} is headed {name * 7}.\n" for name in "abcdefghijklmnopqrstuvwxyzäöüß"]
    lines[613] = "Clause 613 concerns perishables.\n"
    fetched = step(
        "openai", "fetch", "".join(lines), url="https://example.test", prompt="rules for perishables"
    )
    assert "concerns perishables" in json.dumps(lay([user(TASK), *fetched], budget=1_000))


@pytest.mark.parametrize("path", ["Dockerfile", "my notes/to do"])
def test_a_file_tools_path_is_a_file_whatever_its_name(path):
    thread = [user(TASK), *step("openai", "read", "FROM debian\n" * 30, path=path), *work("openai", 30)]
    thread += step("openai", "edit", "ok", path=path, old="a", new="b")
    assert json.dumps(lay(thread)).count("FROM debian") == 30


def test_a_finished_list_ends_the_plan_before_it():
    thread = [user(TASK), *step("openai", "ExitPlanMode", "Approved.", plan="Split the lexer.\nThen test.")]
    finished = step("openai", "todo", "Saved.", items=[{"do": "split", "status": "completed"}])
    kept = [
        any("Then test" in text for text in authored(lay([*thread, *more, *work("openai", 40)])))
        for more in ([], finished)
    ]
    assert kept == [True, False]


@every_format
def test_a_file_that_the_agent_came_back_to_outlasts_newer_steps(format):
    thread = [user(TASK), *step(format, "read", "def parse(): ...\n" * 30, path="/repo/src/parser.py")]
    thread += [*work(format, 30), *step(format, "bash", "ok", command="python -m py_compile src/parser.py")]
    text = json.dumps(lay(thread, format))
    assert text.count("def parse()") == 30
    assert "other text 0" not in text


def test_a_file_that_a_command_printed_counts_as_read():
    thread = [
        user(TASK),
        *step("openai", "shell", "def parse(): ...\n" * 30, cmd="sed -n 1,80p src/parser.py"),
    ]
    thread += [*work("openai", 30), *step("openai", "shell", "ok", cmd="ruff check src/parser.py")]
    assert json.dumps(lay(thread)).count("def parse()") == 30


def test_a_step_is_spent_once_the_same_call_is_made_again():
    reads = [step("openai", "read", f"version {n}", path="a.py") for n in range(2)]
    text = json.dumps(lay([user(TASK), *reads[0], *work("openai", 30), *reads[1]]))
    assert ("version 0" in text, "version 1" in text) == (False, True)


def numbered(lines):
    return "".join(f"{n:4}\tvalue_{n} = compute({n})\n" for n in lines)


def test_a_read_that_a_later_one_mostly_repeats_leaves_its_room_to_another_file():
    thread = [user(TASK), *step("openai", "read", "def lex(): ...\n" * 100, path="lexer.py")]
    for first in (1, 3, 5):
        thread += step("openai", "read", numbered(range(first, first + 70)), path="parser.py", offset=first)
    thread += [*work("openai", 30), *step("openai", "bash", "ok", command="ruff check lexer.py")]
    thread += step("openai", "bash", "ok", command="ruff check parser.py")
    text = json.dumps(lay(thread, budget=5_000))
    assert (text.count("value_40 "), text.count("def lex()")) == (1, 100)


@pytest.mark.parametrize(("request_", "kept"), [("Make the site footer dimmer.", 30), ("Go on.", 0)])
def test_a_file_that_the_user_names_is_in_use_again(request_, kept):
    thread = [user(TASK), *step("openai", "read", "draw_footer()\n" * 30, path="ui/site_footer.py")]
    thread += [*work("openai", 30), *reply("openai", "Done."), user(request_)]
    assert json.dumps(lay(thread)).count("draw_footer()") == kept


@every_format
def test_of_files_that_were_read_together_the_one_in_use_stays_whole(format):
    texts = {"notes.md": "An old remark.\n" * 400, "parser.py": "def parse(): ...\n" * 200}
    calls = [(name[0], {"path": name}) for name in texts]
    thread = [user(TASK), *reply(format, calls=calls, tool="read")]
    thread += results(format, *((name[0], text) for name, text in texts.items()))
    thread += [*work(format, 30), *step(format, "bash", "ok", command="ruff check parser.py")]
    text = json.dumps(lay(thread, format, budget=5_000))
    assert text.count("def parse()") == 200
    assert 0 < text.count("An old remark") < 20


def test_the_step_list_says_what_was_done_what_failed_and_what_changed():
    thread = [user(TASK), *step("openai", "read", "x = 1\n" * 2_000, path="a.py")]
    thread += step("openai", "edit", "Done.", path="a.py", old="x", new="y\n" * 4_000)
    thread += step("openai", "bash", "a\n" * 900 + "2 failed, 7 passed", command="make test") * 2
    thread += step(
        "openai", "orders", json.dumps({"orders": ["ZX1041"], "pad": "p " * 3_000}), customer="ida"
    )
    sent = lay([*thread, *work("openai", 30)], read_tool="library_read")
    listed = sent[0]["content"].partition("<steps>")[2].splitlines()
    assert "edit: a.py [id5]" in listed
    assert "bash: make test (2 times) failed [id9]" in listed
    assert "Changed since last read: a.py" in listed


def test_the_step_list_gives_the_ids_that_a_result_in_json_returned():
    found = step("openai", "orders", json.dumps({"orders": ["ZX1041"], "pad": "p " * 3_000}), customer="ida")
    assert (
        "orders: ida → ZX1041\n" in lay([user(TASK), *found, *work("openai", 8)], budget=1_500)[0]["content"]
    )


@pytest.mark.parametrize("budget", range(600, 6_000, 450))
def test_gaps_leave_the_turns_alternating(budget):
    thread = []
    for n in range(12):
        thread += [
            user(f"{TASK} Part {n}."),
            *step("openai", "edit", "ok", path=f"core{n % 3}.py", new=str(n)),
        ]
        thread += [*work("openai", 3, f"p{n}_"), *reply("openai", f"Part {n} is done. " * 30)]
    for end in (len(thread) - 1, len(thread) - 9):
        assert template_refusals(lay(thread[:end], budget=budget)) == []


def test_tool_output_gives_way_to_the_task_and_the_users_own_words_do_not():
    task = user(TASK * 20)
    assert TASK * 20 in json.dumps(
        lay([task, *step("openai", "read", "line\n" * 700, path="a.py")], budget=1_000)
    )
    pasted = "line\n" * 700
    assert lay([task, *work("openai", 1), *reply("openai", "Ready."), user(pasted)], budget=1_000)[-1][
        "content"
    ].endswith(pasted)


def test_instructions_that_cannot_fit_are_an_error():
    with pytest.raises(TooSmall) as caught:
        lay([user("Hello."), {"role": "developer", "content": "rule " * 800}, user("Go.")], budget=500)
    assert caught.value.parts["instructions in the thread"] > 1_000


def test_claude_codes_rules_and_skills_stay_and_its_reminders_go():
    def reminder(text):
        return f"<system-reminder>\n{text}\n</system-reminder>"

    rules = [
        reminder(f"Contents of /repo/CLAUDE.md (project):\n\nUse {tool}.") for tool in ("tabs", "spaces")
    ]
    loading = step("anthropic", "Skill", "Launching.", skill="audit")
    loading[-1]["content"].append(
        {"type": "text", "text": "Base directory for this skill: /audit\n\nCheck twice."}
    )
    setting = {"role": "system", "content": "# Environment\nLinux", "output_config": {"effort": "low"}}
    thread = [user(rules[0], TASK), setting, *loading, {"role": "system", "content": "Be quick."}]
    thread += [*reply("anthropic", "Done."), user(rules[1], reminder("A file was touched."), "Go on.")]
    sent = lay([*thread, *work("anthropic", 40)], "anthropic", system_prompt=CLAUDE_CODE)
    text = json.dumps(sent)
    assert all(words in text for words in ("Use spaces.", TASK, "Check twice.", "Go on."))
    assert not any(words in text for words in ("Use tabs.", "Be quick.", "was touched", "Launching."))
    assert [m["output_config"] for m in sent if m["role"] == "system"] == [{"effort": "low"}]


def test_codexs_rules_and_the_newest_of_each_setting_stay():
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "f"}]}
    efforts = [
        {"type": "configuration_update", "reasoning": {"effort": effort}} for effort in ("low", "high")
    ]
    rules = user("# AGENTS.md instructions for /repo\n\nUse tabs.", TASK, kind="input_text")
    unknown, trigger = {"type": "new_item", "detail": "kept"}, {"type": "compaction_trigger"}
    thread = [tools, rules, efforts[0], *work("responses", 20), efforts[1], *work("responses", 20, "more")]
    sent = lay([*thread, unknown, trigger], "responses")
    assert (sent[0], sent[-2], sent[-1]) == (tools, unknown, trigger)
    assert [item for item in sent if item in efforts] == efforts[1:]
    assert all(words in json.dumps(sent) for words in ("Use tabs.", TASK))


def test_a_step_that_loaded_a_tool_stays():
    loading = step(
        "anthropic", "ToolSearch", [{"type": "tool_reference", "tool_name": "deploy"}], query="deploy"
    )
    assert "tool_reference" in json.dumps(lay([user(TASK), *loading, *work("anthropic", 40)], "anthropic"))


def test_a_document_of_text_blocks_is_cut_as_text_and_an_unknown_block_is_sent():
    pages = [{"type": "text", "text": f"Page {n}. " + "Terms apply. " * 200} for n in range(4)]
    unknown = {"type": "hologram", "data": "abc"}
    document = {"type": "document", "source": {"type": "content", "content": pages}}
    (sent,) = lay([{"role": "user", "content": [document, unknown]}], "anthropic", budget=1_000)
    assert all(f"Page {n}." in json.dumps(sent) for n in range(4))
    assert sent["content"][-1].items() >= unknown.items()


def test_a_rule_given_in_a_chat_stays():
    thread = [user("From now on, answer in French."), *reply("openai", "Bien.")]
    for n in range(30):
        thread += [user(f"Question {n}. " * 20), *reply("openai", f"Réponse {n}. " * 20)]
    text = json.dumps(lay([*thread, user("And now?")], budget=1_000))
    assert "answer in French" in text
    assert "Question 1." not in text
