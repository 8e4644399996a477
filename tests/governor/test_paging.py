"""The search and read tools with which a model pages text in."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from library_of_context import InvalidInput
from support import dialects
from support.dialects import governor, open_library, quarters, reply, results, sound
from support.providers import FORMATS

every_format = pytest.mark.parametrize("format", FORMATS)
LOG = "".join(f"entry {n:03} 完成\n" for n in range(1, 301))


@pytest.fixture
def library(tmp_path):
    with open_library(tmp_path / "library.sqlite") as opened:
        yield opened


def text_of(result):
    content = result.get("content", result.get("output"))
    return content if isinstance(content, str) else content[0]["content"]


def read(context, limit=None, format="openai", **arguments):
    result = context.run_tool(dialects.call(format, "a", "library_read", arguments), token_limit=limit)
    assert limit is None or quarters(text_of(result)) + 4 <= limit
    return text_of(result)


def read_to_the_end(context, limit, **arguments):
    pages = [read(context, limit, **arguments)]
    while onward := re.search(r"(start_line|offset)=(\d+)\.$", pages[-1]):
        assert len(pages) < 500
        pages.append(read(context, limit, **arguments | {onward[1]: int(onward[2])}))
    return pages


@every_format
def test_a_search_is_answered_in_the_format_and_stored_as_a_reference(library, format):
    context = governor(library, format, 4_000)
    said = context.record("user", "The vault code is heron.")
    context.prepare("Look it up.", tools=context.paging_tools)
    call = dialects.call(format, "a", "library_search", {"query": "vault code"})
    context.commit(reply(format, "Searching.", calls=[("a", {"query": "vault code"})], tool="library_search"))
    result = context.run_tool(call)
    assert said.id in text_of(result)
    assert "library_search" not in text_of(result)
    sound(context.prepare(result, tools=context.paging_tools), format, context.paging_tools)
    stored = context.history()[-1]
    assert stored.message == result
    assert library.read(stored.id, thread_id="thread").text == text_of(result)
    assert [hit.id for hit in library.search("heron", thread_id="thread") if "heron" in hit.text] == [said.id]


@every_format
def test_a_range_of_lines_is_read(library, format):
    text = read(governor(library, format), format=format, id=library.add(LOG).id, start_line=7, end_line=9)
    assert re.findall(r"entry (\d+)", text) == ["007", "008", "009"]


@pytest.mark.parametrize("limit", [120, 400])
def test_reading_goes_on_to_the_end_within_the_limit(library, limit):
    pages = read_to_the_end(governor(library), limit, id=library.add(LOG).id)
    assert "".join(re.findall(r"entry \d+ 完成\n", "".join(pages))) == LOG


def test_one_long_line_is_read_to_its_end(library):
    pages = read_to_the_end(governor(library), 150, id=library.add("é§" * 900).id)
    assert "".join(re.findall("[é§]", "".join(pages))) == "é§" * 900


def test_a_pattern_is_plain_text_with_alternatives(library):
    context, log = governor(library), library.add(LOG)
    assert re.findall(r"entry (\d+)", read(context, id=log.id, pattern="ENTRY 007|entry 250")) == [
        "007",
        "250",
    ]
    assert "完成" not in read(context, id=log.id, pattern="(.*)*7")
    assert re.findall(r"entry (\d+)", read(context, id=log.id, pattern="7", end_line=20)) == ["007", "017"]


def test_matches_go_on_to_the_end(library):
    pages = read_to_the_end(governor(library), 150, id=library.add(LOG).id, pattern="entry")
    assert re.findall(r"entry (\d+)", "".join(pages)) == [f"{n:03}" for n in range(1, 301)]


def test_a_match_in_a_long_line_is_shown_under_the_smallest_limit(library):
    record = library.add("数据" * 300 + "needle" + "数据" * 300)
    assert "needle" in read(governor(library), 120, id=record.id, pattern="needle")


def test_another_threads_events_are_out_of_reach(library):
    secret = governor(library, thread="other").record("user", "The vault code is heron.")
    context = governor(library)
    search = dialects.call("openai", "a", "library_search", {"query": "vault code"})
    assert "heron" not in read(context, id=secret.id) + text_of(context.run_tool(search))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"id": None}, "id"),
        ({"id": "nothing"}, "nothing"),
        ({"start_line": "x"}, "start_line"),
        ({"start_line": 999}, "300"),
    ],
)
def test_a_models_mistake_is_told_to_the_model(library, arguments, named):
    assert named in read(governor(library), **{"id": library.add(LOG).id} | arguments)


@every_format
def test_a_call_to_another_tool_is_the_callers_mistake(library, format):
    with pytest.raises(InvalidInput, match="deploy"):
        governor(library, format).run_tool(dialects.call(format, "a", "deploy", {}))


def test_an_excerpt_names_an_id_that_is_read_a_day_and_a_restart_later(tmp_path):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    with open_library(tmp_path / "library.sqlite") as library:
        context = governor(library, budget=1_000)
        context.record("user", "Show the log.", at=yesterday)
        context.record("assistant", reply("openai", calls=[("a", {})])[0], at=yesterday)
        log = context.record("tool", results("openai", ("a", LOG))[0], at=yesterday)
        excerpt = context.prepare(tools=context.paging_tools).messages[-1]["content"]
    assert len(excerpt) < len(LOG)
    assert log.id in excerpt
    assert "library_read" in excerpt
    with open_library(tmp_path / "library.sqlite") as library:
        assert library.read(log.id, thread_id="thread").text == LOG
        assert LOG in read(governor(library), 5_000, id=log.id)
