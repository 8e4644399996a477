"""``libctx threads``, ``history`` and ``desk``."""

import json
import re

import pytest

from library_of_context import LibraryOfContext
from support.commands import ROOT, packages_loaded_by, run_libctx

HOSTILE = "\x1b[2J[b]\x9b"
SPELT_OUT = r"\x1b[2J[b]\x9b"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Its last request swapped turns out. With its Redis missing, every record still waits for a vector."""
    path = tmp_path_factory.mktemp("browsed") / "library.sqlite"
    with LibraryOfContext(path, redis_url=f"unix://{path.parent}/absent.sock") as library:
        context = library.open_context_governor(
            "ticket", token_budget=300, tokenizer=lambda text: len(text) // 4
        )
        context.protect(f"{HOSTILE} rule")
        turn = 0
        while not context.prepare(f"{HOSTILE} {turn} " + "and so on " * 12).desk.swapped_out:
            context.commit(f"Answer {turn}.")
            turn += 1
        context.fork("retry", position=2).record("user", "Again.")
    return path


@pytest.mark.parametrize("columns", [80, 120])
def test_a_desk_is_drawn_within_the_terminal_with_what_left_it(database, columns):
    drawing = run_libctx("desk", "ticket", "--db", database, COLUMNS=str(columns)).stdout

    desk, _, departed = drawing.partition("Swapped out")
    assert re.match(r"Desk +\d+ of 300 tokens \(by the named tokenizer\)", desk)
    assert f"{SPELT_OUT} rule" in desk
    assert re.search(rf"{re.escape(SPELT_OUT)} \d and so on", departed)
    assert all(line.isprintable() and len(line) <= columns for line in drawing.splitlines())


def test_a_desk_in_json_is_the_request(database):
    request = json.loads(run_libctx("desk", "ticket", "--db", database, "--json").stdout)

    assert (request["token_budget"], request["count_kind"]) == (300, "tokenizer")
    assert HOSTILE in request["messages"][0]["content"]


def test_history_is_paged(database):
    first = run_libctx("history", "retry", "--db", database, "--limit", 2)
    rest = run_libctx("history", "retry", "--db", database, "--after", 2, "--json")

    assert [line.split()[0] for line in first.stdout.splitlines()] == ["#", "1", "2"]
    assert SPELT_OUT in first.stdout
    assert first.stderr == "libctx: There are more: add --after 2.\n"
    assert ([event["text"] for event in json.loads(rest.stdout)], rest.stderr) == (["Again."], "")


def test_threads_are_paged(database):
    first = run_libctx("threads", "--db", database, "--limit", 1)
    rest = run_libctx("threads", "--db", database, "--offset", 1, "--json")

    assert re.match(r"retry +3 .* forked from ticket", first.stdout.splitlines()[1])
    assert first.stderr == "libctx: There are more: add --offset 1.\n"
    assert [thread["id"] for thread in json.loads(rest.stdout)] == ["ticket"]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["desk", "tickte"], "Namespace 'default' has no thread 'tickte'. Did you mean 'ticket'?"),
        (
            ["history", "x", "--json"],
            "Namespace 'default' has no thread 'x'. `libctx threads` lists them.",
        ),
        (["desk", "retry"], "Thread 'retry' has no desk until a request is prepared for it."),
    ],
)
def test_what_is_missing_is_named(database, command, complaint):
    run = run_libctx(*command, "--db", database)

    assert (run.returncode, run.stdout, run.stderr) == (1, "", f"libctx: {complaint}\n")


def test_a_mistyped_path_does_not_become_a_library(tmp_path):
    run = run_libctx("threads", "--db", tmp_path / "typo.sqlite")

    assert "There is no library at" in run.stderr
    assert list(tmp_path.iterdir()) == []


def test_browsing_loads_no_model_or_tokenizer(database):
    loaded = packages_loaded_by(
        "from library_of_context.interfaces.cli import main\n"
        "for command in (['threads'], ['history', 'ticket'], ['desk', 'ticket']):\n"
        f"    assert main([*command, '--db', {str(database)!r}]) == 0"
    )

    assert not loaded & {"faiss", "huggingface_hub", "onnxruntime", "tokenizers"}


def test_the_manual_lists_every_command():
    commands = re.findall(r"^    (\w+)", run_libctx("--help").stdout, re.MULTILINE)
    manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")

    assert "desk" in commands
    assert sorted(re.findall(r"^## libctx (\w+)", manual, re.MULTILINE)) == sorted(commands)
