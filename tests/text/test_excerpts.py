"""A cut keeps a few runs of whole lines, or whole fields of JSON, and never hides a failure."""

import json

import pytest

from library_of_context.text.excerpts import clues, excerpt
from library_of_context.text.failures import ends_report_failure, reports_failure
from support import dialects
from support.dialects import governor, open_library, quarters, reply, results


def runs(text, task="", tokens=400):
    return [text[start:end] for start, end in excerpt(text, clues(task), tokens, quarters)]


def test_a_file_keeps_its_ends_and_the_place_asked_about():
    lines = [f"def handler_{n}(event): return route(event, {n})\n" for n in range(2_000)]
    kept = runs("".join(lines), "Why does handler_1234 drop the event?")
    assert len(kept) == 3
    assert kept[0].startswith(lines[0])
    assert "".join(lines[1232:1237]) in kept[1]
    assert kept[2].endswith(lines[-1])
    assert all(line in lines for run in kept for line in run.splitlines(keepends=True))


@pytest.mark.parametrize(
    "report",
    [
        "tests/test_pay.py::test_total FAILED",
        "src/a.ts(3,1): error TS2304: Cannot find name",
        "ValueError: bad row",
        "not ok 41 - totals",
        "--- FAIL: TestTotal (0.00s)",
        "Process exited with code 2",
        "\x1b[31mFAIL\x1b[0m src/cart.test.ts",
        "thread 'main' panicked at src/main.rs:4:5:",
        "./cart.go:12:5: undefined: total",
        "make: *** [Makefile:9: test] Error 2",
        "CONFLICT (content): Merge conflict in cart.py",
        "Tests run: 40, Failures: 1, Errors: 0, Skipped: 0",
        "  12:5  error  'total' is not defined  no-undef",
        "HTTP/1.1 503 Service Unavailable",
        "cart.c:3:1: Fehler: unbekannter Typname",
        "错误：找不到符号",
    ],
)
def test_a_failure_in_the_middle_is_kept(report):
    passes = [f"test_error_and_exception_{name}_{n} ok\n" for n in range(200) for name in ("a", "b")]
    assert reports_failure(report)
    assert report in "".join(runs("".join([*passes, report + "\n", *passes])))


def test_a_failure_is_found_in_output_that_json_escaped():
    passes = [f"test_{n} ok" for n in range(500)]
    output = "\n".join([*passes, "\x1b[31mValueError\x1b[0m: bad row", *passes])
    assert reports_failure(escaped := json.dumps({"stdout": output}))
    assert "bad row" in "".join(runs(escaped))


@pytest.mark.parametrize(
    "text",
    [
        "0 failed, 12 passed",
        "Tests run: 40, Failures: 0, Errors: 0",
        "log(logging.ERROR)",
        "except OSError:",
        "class Result:\n    error: str",
        "exit code 0",
        '{"status": 200, "errors": []}',
    ],
)
def test_talk_of_failure_is_no_failure(text):
    assert not reports_failure(text)
    assert not ends_report_failure(text)


@pytest.mark.parametrize("indent", [None, 2])
def test_json_keeps_whole_items_and_its_short_fields(indent):
    rows = [{"order": f"A{n:04}", "note": "packed, then sent"} for n in range(150)]
    text = json.dumps({"first": rows, "next_page": "p2", "second": rows}, indent=indent)
    kept = runs(text, "Where is order A0077?")
    assert '"next_page": "p2"' in "".join(kept)
    assert "A0077" in "".join(kept)
    assert all(run.count('"order"') == run.count('then sent"') for run in kept)


def test_a_mark_names_an_id_only_if_a_tool_can_read_it(path):
    with open_library(path) as library:
        context = governor(library, budget=600)
        context.prepare("Read the log.")
        context.commit(reply("openai", calls=[("a", {})]))
        answer = results("openai", ("a", "a line of the log\n" * 900))
        bare = context.prepare(answer).messages[-1]["content"]
        paging = context.prepare(answer, tools=context.paging_tools).messages[-1]["content"]
        result_id = context.history()[-1].id
    assert " omitted]" in bare
    assert result_id not in bare
    assert f"library_read id {result_id}]" in paging


def test_a_cut_with_no_room_for_the_failure_says_that_there_is_one(path):
    output = "a" * 45 + "\n" + "fine\n" * 300 + "FAILED " + "x" * 40 + "\n" + "fine\n" * 300 + "b" * 45
    with open_library(path) as library:
        context = governor(library, budget=110)
        context.prepare("Test.")
        context.commit(reply("openai", calls=[("a", {})]))
        text = dialects.sound(context.prepare(results("openai", ("a", output))), "openai")
    assert "FAILED" in text or "a failure is reported" in text
