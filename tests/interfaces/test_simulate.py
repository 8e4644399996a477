"""``libctx simulate``, on logs whose right figures are known."""

import json
import os
import re
import signal
import tempfile

import pytest

from library_of_context import LibraryOfContext
from library_of_context.interfaces.cli import main
from library_of_context.interfaces.cli.progress import Meter
from library_of_context.text.embedding import OnnxEmbedder
from support.commands import run_libctx

ORDER = "ORD-73105"
SOURCE = ["def total(items):", "    return sum(items)"]


def step(n, name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{n}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{n}", "content": result},
    ]


def agent_log(steps=12):
    """The last calls need the order of the first message, and lines that the step before showed."""
    log = [
        {"role": "system", "content": "You work in /srv/shop."},
        {"role": "user", "content": f"The total of order {ORDER} is wrong. Find the cause and then fix it."},
    ]
    for n in range(steps):
        log += step(n, "probe", {"number": n}, f"Probe {n} passed. " + "Nothing was unusual here. " * 40)
    numbered = "\n".join(f"{n:6}→{line}" for n, line in enumerate(SOURCE, 1))
    log += step("r", "read", {"path": "total.py", "folder": "/srv/shop"}, numbered)
    log += step("e", "edit", {"old": "\n".join(SOURCE), "new": "def total():\n    pass"}, "Done.")
    patch = f"*** Update File: total.py\n@@\n {SOURCE[0]}\n+    check(items)\n {SOURCE[1]}\n*** End Patch"
    log += step("p", "apply_patch", {"input": patch}, "Done.")
    return [
        *log,
        *step("o", "recompute", {"order": ORDER}, "Fine."),
        {"role": "assistant", "content": "Fixed."},
    ]


@pytest.fixture
def simulate(tmp_path, capsys, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_DB", str(tmp_path / "mine.sqlite"))
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_REDIS_URL", f"unix://{tmp_path}/absent")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def run(log, *flags, status=0):
        (path := tmp_path / "log.json").write_text(json.dumps(log))
        assert main(["simulate", *map(str, flags), str(path)]) == status
        assert sorted(os.listdir(tmp_path)) == ["log.json", "scratch"]
        assert os.listdir(scratch) == []
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in flags else printed

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_the_desk_keeps_the_opening_that_trimming_drops(simulate):
    report = simulate(agent_log(), "--budget", 1_500, "--json")

    everything, desk, trimming = report["results"]
    assert (report["requests"], report["replayed"]) == (17, 17)
    assert everything["values"] == desk["values"] == {"used": 1, "kept": 1}
    assert trimming["values"] == {"used": 1, "kept": 0}
    assert desk["blocks"] == trimming["blocks"] == {"used": 2, "kept": 2}
    for result in (desk, trimming):
        assert result["layings"] > 0
        assert result["tokens_sent"] <= 17 * 1_500 < everything["tokens_sent"]
    assert (everything["cost_ratio"], everything["layings"], everything["dollars"]) == (1, 0, None)


def anthropic_log():
    log = [{"role": "user", "content": "Probe everything."}]
    for n in range(8):
        call = {"type": "tool_use", "id": f"c{n}", "name": "probe", "input": {"number": n}}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": "Nothing was unusual. " * 60}
        log += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return [*log, {"role": "assistant", "content": "Done."}]


@pytest.mark.parametrize("log", [agent_log(6), anthropic_log()], ids=["openai", "anthropic"])
def test_a_desk_that_holds_everything_costs_the_same(simulate, log):
    longest = simulate(log, "--budget", 100_000, "--json")["longest_tokens"]

    everything, desk, _ = simulate(log, "--budget", int(longest * 1.08), "--json")["results"]

    assert desk["layings"] == 0
    assert desk["tokens_sent"] == pytest.approx(everything["tokens_sent"], rel=0.01)
    assert desk["cost_ratio"] == pytest.approx(1, abs=0.02)


def test_no_text_is_embedded_twice(simulate, monkeypatch):
    seen, embed = [], OnnxEmbedder._vector
    monkeypatch.setattr(OnnxEmbedder, "_vector", lambda self, text: seen.append(text) or embed(self, text))

    simulate(agent_log(3), "--budget", 500, 600, "--budget", 700)

    assert len(seen) == len(set(seen)) > 10


def test_a_chat_is_measured_by_the_names_that_replies_repeat(simulate):
    turns = ["My landlord is called Okonkwo.", "Noted."]
    turns += [f"Shelf {'abcdefgh'[n]} needs dusting, and " + "so on " * 40 for n in range(8)]
    turns += ["What is my landlord called?", "He is called Okonkwo."]
    log = [{"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(turns)]

    _, desk, trimming = simulate(log, "--budget", 500, "--json")["results"]

    assert (desk["values"], trimming["values"]) == ({"used": 1, "kept": 1}, {"used": 1, "kept": 0})


def test_dollars_need_a_known_price_and_a_refusal_is_told(simulate):
    priced = simulate(agent_log(1), "--budget", 64, "--model", "gpt-4o")
    unknown = simulate(agent_log(1), "--model", "our-own")

    assert "$0.00" in priced.out
    assert "At 64, the desk refuses" in priced.out
    assert "$" not in unknown.out
    assert "nothing to save" in unknown.out
    assert "No price is known" in unknown.err


def test_a_loss_is_said_in_words(simulate):
    said = simulate(agent_log(), "--budget", "3,200", "100k").out

    assert re.search(r"At 3,200, the desk costs \d+% more than sending everything", said)
    assert "At 100,000" not in said


def test_an_export_of_several_namespaces_is_replayed_whole(tmp_path):
    with LibraryOfContext(path := tmp_path / "mine.sqlite") as library:
        for name in ("shop", "depot"):
            context = library.in_namespace(name).open_context_governor("talk")
            context.record("user", "Hello.")
            context.record("assistant", "Hello again.")
    run_libctx("export", "--db", path, "--all-namespaces", tmp_path / "all.jsonl")

    assert run_libctx("simulate", tmp_path / "all.jsonl").stdout.startswith("2 requests in 2 conversations")


def test_an_interrupted_run_shows_what_it_has(simulate, monkeypatch):
    show = Meter.show

    def interrupt(meter, done, note):
        show(meter, done, note)
        if done == 2 and "Ctrl-C" in note:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Meter, "show", interrupt)

    assert "cover the first 2." in simulate(agent_log(), "--budget", 1_000, status=130).out


@pytest.mark.parametrize(
    ("log", "flags", "cause"),
    [
        ([{"role": "user", "content": "Anyone?"}], [], "no reply of a model"),
        ({"weather": "fine"}, [], "no format that import knows"),
        (agent_log(1), ["--budget", 3], "--budget is 3"),
        (agent_log(1), ["--budget", "1,5"], "'1,5' is not a number of tokens"),
    ],
)
def test_bad_input_is_explained(simulate, log, flags, cause):
    assert cause in simulate(log, *flags, status=1).err
