import json
import os
import re
import subprocess
from importlib import metadata

import pytest
from rich.console import Console

import library_of_context
from library_of_context.core.request import DeskItem, DeskView, Request
from library_of_context.interfaces.cli.thread_views import draw_desk
from support.commands import HEAVY_PACKAGES, LIBCTX, packages_loaded_by, run_libctx
from support.pages import code_blocks

HOSTILE = "The gate code \x1b[2J\x9b31m is [bold]4471[/bold] :smile: \u202e\ud800\r"


@pytest.fixture
def database(library, tmp_path):
    library.add(HOSTILE, labels=["site:[red]"])
    library.add("The gate is painted green.")
    assert library.flush()
    return tmp_path / "library.sqlite"


def test_help_loads_nothing_heavy():
    loaded = packages_loaded_by("from library_of_context.interfaces.cli import main; main(['--help'])")

    assert not loaded & {*HEAVY_PACKAGES, "apsw", "rich", "dataclasses"}


@pytest.mark.parametrize("words", [[], ["help"]])
def test_no_command_lists_the_commands(words):
    assert run_libctx(*words).stdout == run_libctx("--help").stdout


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["reqests"], "'reqests' is not a command. Did you mean 'requests'?"),
        (["xyzzy"], "'xyzzy' is not a command. `libctx --help` lists them."),
        (["--db", "my.sqlite", "status"], "Put the command before its flags, as in: libctx status --db PATH"),
        (["desk", "x", "--request", "last"], "'last' is not a whole number from 1 to"),
    ],
)
def test_a_mistake_in_the_command_line_gets_advice(words, advice):
    run = run_libctx(*words)

    assert (run.returncode, advice in run.stderr) == (2, True), run.stderr


@pytest.mark.parametrize("command", ["threads", "requests"])
def test_a_new_user_is_not_sent_to_look_for_a_library(command, tmp_path):
    run = run_libctx(command, XDG_DATA_HOME=str(tmp_path), LIBRARY_OF_CONTEXT_DB="")

    assert run.returncode == 0
    assert run.stderr.startswith(f"libctx: No {command} here.")


def test_version_is_that_of_the_installed_package():
    run = run_libctx("--version")

    assert (run.returncode, run.stdout) == (0, f"libctx {metadata.version('library-of-context')}\n")


def test_every_exported_name_loads():
    names = library_of_context.__all__

    assert [getattr(library_of_context, name).__name__ for name in names] == names


def test_the_readme_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = []

    def my_model(messages):
        seen.extend(messages)
        return "The disk was full."

    exec(code_blocks("README.md", "python")[0], {"my_model": my_model})

    assert "Never deploy on a Friday." in json.dumps(seen)
    with library_of_context.LibraryOfContext("memory.sqlite") as library:
        history = library.open_context_governor("ticket-4711").history()
    assert [event.text for event in history] == ["Why did last night's build fail?", "The disk was full."]


def test_quickstart_recalls_the_early_turn_and_leaves_the_users_library_alone(tmp_path):
    run = run_libctx("quickstart", LIBRARY_OF_CONTEXT_DB=str(tmp_path / "mine.sqlite"), COLUMNS="100")

    assert run.returncode == 0, run.stderr
    assert "14 March" in run.stdout.partition("Recalled from the third turn")[2]
    assert "% saved." in run.stdout
    assert list(tmp_path.iterdir()) == []


def test_with_no_model_quickstart_keeps_its_budget_and_says_what_is_missing(tmp_path):
    run = run_libctx("quickstart", HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")

    assert int(re.search(r"Desk +(\d+) of 600 tokens", run.stdout)[1]) <= 600
    assert "libctx: warning: Counting a token for each byte" in run.stderr
    assert "libctx: warning: Recall uses keywords only" in run.stderr
    assert "Traceback" not in run.stderr


def test_search_shows_stored_text_without_obeying_it(database):
    run = run_libctx("search", "gate", "--db", database, "--label", "site:[red]")

    assert r"The gate code \x1b[2J\x9b31m is [bold]4471[/bold] :smile: \u202e\ud800" in run.stdout
    assert "site:[red]" in run.stdout
    assert "green" not in run.stdout


def test_json_output_is_exact_and_harmless(database):
    run = run_libctx("search", "4471", "--limit", 1, "--json", LIBRARY_OF_CONTEXT_DB=str(database))

    assert [hit["text"].strip() for hit in json.loads(run.stdout)] == [HOSTILE.strip()]
    assert run.stdout.replace("\n", "").isprintable()


def test_status_has_the_same_facts_for_people_and_programs(database):
    report = json.loads(run_libctx("status", "--db", database, "--json").stdout)
    lines = run_libctx("status", "--db", database).stdout.splitlines()

    assert report["healthy"] is True
    assert ["health", "ok"] in [line.split() for line in lines]
    assert any(line.startswith("indexing  embedded mode") for line in lines)
    [held] = report["namespaces"]
    assert [str(value) for value in held.values()] in [line.split() for line in lines]


def test_an_error_is_one_line(tmp_path):
    path = tmp_path / "letter.txt"
    path.write_text("Dear diary, " * 100)

    run = run_libctx("status", "--db", path)

    assert (run.returncode, run.stdout) == (1, "")
    [line] = run.stderr.splitlines()
    assert line.startswith("libctx: ")
    assert str(path) in line


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_ends_the_command_quietly(database, flags):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [*LIBCTX, "search", "gate", "--db", database, *flags]
        run = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)

    assert (run.returncode, run.stderr) == (141, b"")


def test_a_desk_is_drawn_to_scale():
    desk = DeskView(
        protected=(DeskItem("p", "No Fridays.", 10, "protected", "rule"),),
        recent=(DeskItem("q", "Which\nport?", 20, "the input", "user"),),
        recalled=(DeskItem("r", "\x1b[2J[b]8081", 30, "keywords", "Ann"),),
        fixed_tokens=10,
        margin_tokens=0,
        swapped_in=("q", "r"),
        swapped_out=("s",),
        retained=("p",),
        laid="room",
    )
    request = Request(
        messages=[], system=None, token_count=70, token_budget=160, count_kind="estimate", desk=desk
    )
    console = Console(width=80, color_system=None)

    with console.capture() as drawing:
        console.print(draw_desk(request, console.width))

    assert [" ".join(line.split()) for line in drawing.get().splitlines() if line] == [
        "Desk 70 of 160 tokens (an estimate that errs high)",
        "░" * 5 + "█" * 5 + "▒" * 10 + "▓" * 15 + "·" * 45,
        "░ fixed 10 █ protected 10 ▒ recent 20 ▓ recalled 30 · free 90",
        "tokens from text why",
        "protected 10 rule No Fridays. protected",
        "+ recent 20 user Which port? the input",
        r"+ recalled 30 Ann \x1b[2J[b]8081 keywords",
        "2 swapped in (+), 1 out, 1 kept.",
        "Laid afresh, because it had no room for the new input.",
    ]
