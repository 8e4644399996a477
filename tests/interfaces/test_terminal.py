"""Whatever is stored, no command lets it give orders to a terminal."""

import itertools
import json
import logging
import os
import re
import unicodedata
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress

import pytest

from library_of_context import LibraryOfContext
from library_of_context.interfaces.cli import main
from support.commands import run_libctx

pty = pytest.importorskip("pty")
tty = pytest.importorskip("tty")

# Names refuse control characters. They get the rest: what reorders a line, and rich's markup.
NAME = "planted\u202e\u2066\u200f\u061c\u2028[blink]x[link=a]y"
TEXT = f"{NAME}\x1b[2J\x1b[5m\x1b]0;t\x07\x1b]52;c;aGk=\x1b\\ \x9b2J \x9d0;t\x9c \x1bc a\rb\x08\x7f [/bad]"
FILE_NAME = f"{NAME}\x1b[2J\x9b\r.md"
LABEL = f"topic:{NAME}"
OUR_STYLES = re.compile(r"\x1b\[(?:(?:[0-4]|[39]\d);?)+m")
"""Bold, dim, italic, underline and colours. What is planted blinks."""
OUR_PROGRESS_BAR = re.compile(r"\x1b\[\?25[hl]|\r?(?:\x1b\[1A|\x1b\[2K)|(?<=\x1b\[\?25h)\r")

PRINT_NO_STORED_TEXT = {
    *("quickstart", "install", "uninstall", "embedder"),
    *("serve", "redis", "dispatch", "work", "supervise", "proxy", "run", "ui"),
    *("mcp", "hook"),  # These answer a program, in JSON.
}
WITHOUT_JSON = {"link", "retry", "reindex"}
REPORT_FAULTS = {"ingest", "import", "checks", "doctor", "status"}
SHOW_ONLY_FIGURES = {"simulate", "link", "retry", "reindex", "import", "doctor", "status"}


def plant(library, folder):
    """Fills the library, and gives the command lines that show it."""
    documents = folder / NAME
    documents.mkdir()
    for name in (f"{NAME}.md", FILE_NAME, f"{NAME}.pdf"):
        (documents / name).write_text(f"# {TEXT}\n\n| {NAME} |\n|---|\n| {TEXT} |\n", newline="")
    chat = folder / "chat.json"
    said = [{"role": role, "content": TEXT} for role in ("user", "assistant")]
    chat.write_text(json.dumps({"title": TEXT, "messages": [*said, {"role": TEXT}]}))
    context = library.open_context_governor(NAME, token_budget=1_500, shared=True)
    context.protect(TEXT, label=NAME)
    for n in range(12):
        event = context.record("user", f"{TEXT} {n}", name=NAME)
        context.prepare()
        context.commit(TEXT)
    context.prepare(TEXT)
    context.fork(f"{NAME} 2")
    record = library.add(TEXT, labels=[LABEL])
    facts = {"source": NAME, "basis": "reported", "author": NAME, "labels": [LABEL]}
    checks = [{"kind": "path_exists", "target": NAME}, {"kind": "shell", "target": f"false '{NAME}'"}]
    assert main(["project", str(documents)]) == 0
    old = library.note(TEXT, **facts)
    note = library.note(TEXT, **facts, checks=checks, supersedes=old.id, why=TEXT)
    library.join_team(NAME)
    library.in_namespace(f"{NAME} 3").add(TEXT)
    proposal = library.promote(record.id, team=NAME, author=NAME)
    backup = folder / f"{NAME}.backup"
    return lambda: [
        ["ingest", documents, "--label", LABEL],
        ["import", chat],
        ["simulate", chat],
        ["add", TEXT, "--label", LABEL],
        ["link", record.id, note.id, "--relation", NAME],
        ["note", TEXT, "--source", NAME, "--basis", "reported"],
        ["mark", library.note(TEXT, **facts).id, "resolved", "--why", TEXT, "--author", NAME],
        ["handoff", "--done", TEXT, "--decided", TEXT, "--open", TEXT, "--next", TEXT, "--author", NAME],
        ["promote", event.id, "--thread", NAME, "--author", NAME],
        *(["team", action] for action in ("list", "proposals")),
        *(["team", action, proposal.id] for action in ("approve", "withdraw")),
        ["search", "planted", "--limit", 100],
        ["gather", "--limit", 100],
        ["gather", "--kind", "file", "--kind", "folder", "--kind", "mark"],
        ["timeline", "--limit", 100],
        ["traverse", record.id],
        *(["read", each.id] for each in (record, old, event, *library.gather(kinds=["file"]))),
        *([command, NAME] for command in ("history", "desk", "requests")),
        ["desk", NAME, "--request", 3, "--why", event.id],
        ["requests"],
        ["namespaces"],
        *([command] for command in ("threads", "labels", "notes", "brief", "checks", "project")),
        *([command] for command in ("status", "doctor", "retry")),
        ["notes", "--history", old.id],
        ["approve", "--list"],
        ["export"],
        ["backup", backup, "--replace"],
        ["restore", backup, "--db", folder / f"{NAME}.restored"],
        ["reindex", "--db", folder / f"{NAME}.restored"],
        ["forget", record.id, "--dry-run"],
        ["forget", "--whole-thread", NAME, "--dry-run"],
    ]


def open_terminal():
    reader, writer = pty.openpty()
    tty.setraw(writer)  # Or the terminal itself would add carriage returns.
    return reader, writer


def drain(reader):
    data = b""
    with suppress(OSError):  # A terminal ends with an error, and a pipe with nothing.
        while more := os.read(reader, 2**16):
            data += more
    os.close(reader)
    return data.decode()


def output_of(words, open_ends):
    reader, writer = open_ends()
    with ThreadPoolExecutor(1) as threads:
        output = threads.submit(drain, reader)
        with open(writer, "w", encoding="utf-8") as out, redirect_stdout(out), redirect_stderr(out):
            status = main(list(map(str, words)))
        return status, output.result()


def obeyed(output):
    """The characters that a terminal would act on, or that reorder what it shows."""
    shown = set(OUR_PROGRESS_BAR.sub("", OUR_STYLES.sub("", output))) - set("\n\t")
    return {each for each in shown if unicodedata.category(each) in ("Cc", "Cf", "Zl", "Zp")}


# Commands set these for the process that they expect to have to themselves.
@pytest.fixture
def _process_restored(monkeypatch):

    monkeypatch.setattr(logging, "lastResort", logging.lastResort)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)


@pytest.mark.usefixtures("_process_restored")
def test_no_command_prints_what_a_terminal_would_obey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"LIBRARY_OF_CONTEXT_DB": "library.sqlite", "TERM": "xterm", "COLUMNS": "110"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("NO_COLOR", raising=False)
    outputs, faults = {}, {}

    with LibraryOfContext() as library:
        command_lines = plant(library, tmp_path)
        for open_ends, flags in itertools.product((open_terminal, os.pipe), ([], ["--json"])):
            for words in command_lines():
                if flags and words[0] in WITHOUT_JSON:
                    continue
                status, output = output_of([*words, *flags], open_ends)
                outputs[words[0]] = outputs.get(words[0], "") + output
                if obeyed(output) or (status and words[0] not in REPORT_FAULTS):
                    faults[ascii([*words, *flags])] = (status, obeyed(output), ascii(output[-300:]))

    assert not faults, faults
    assert {command for command, output in outputs.items() if "[blink]" not in output} <= SHOW_ONLY_FIGURES
    assert OUR_STYLES.search(outputs["desk"]), "No command took the pty for a terminal."
    commands = set(re.findall(r"^    (\w[\w-]*)", run_libctx("--help").stdout, re.MULTILINE))
    assert commands == outputs.keys() | PRINT_NO_STORED_TEXT, "Add each new command to this test."
