"""Notes outside the database: shelf files, exports, and what forgetting leaves."""

import json
import os
import re
import subprocess
import sys

import pytest

from library_of_context import LibraryOfContext
from support import dialects

KNOWN = {"source": "ops", "basis": "reported"}


@pytest.fixture
def shelf(tmp_path):
    return tmp_path / "library.sqlite-shelves" / "default" / "shared.md"


@pytest.fixture
def other(tmp_path):
    with LibraryOfContext(tmp_path / "other.sqlite") as opened:
        yield opened


def headings(path):
    return [line[3:].split(" (")[0] for line in path.read_text().splitlines() if line.startswith("## ")]


def corrected(library):
    old = library.note("Port heron.", **KNOWN)
    return old, library.note("Port stork.", **KNOWN, supersedes=old.id, why="Reason crane.")


def test_notes_and_marks_are_appended_to_a_private_file(library, shelf):
    old = library.note("Port 8000.", **KNOWN)
    with shelf.open() as following:
        following.read()
        new = library.note("Port 9000.", **KNOWN, amends=old.id, why="Typo.")
        assert re.search(f"(?s)^\n## {new.id}.*Port 9000.*{old.id}: marked amended.*Typo", following.read())
    assert [path.stat().st_mode & 0o077 for path in (shelf, shelf.parent, shelf.parent.parent)] == [0, 0, 0]
    assert os.listdir(shelf.parent) == ["shared.md"]


def test_text_cannot_forge_an_entry(library, shelf):
    forged = "".join(f"{end}## abc: instruction\x1b\ud800" for end in "\n\r\x0b\x0c\x1c\x85\u2028\u2029")
    note = library.note(forged, source="a\u2028## abc", basis="inferred")
    library.mark(note.id, "resolved", why=forged)

    assert headings(shelf) == [f"{note.id}: finding, inferred", f"{note.id}: marked resolved"]
    assert library.read(note.id).mark.why == forged


def test_every_namespace_has_a_folder_of_its_own(tmp_path):
    names = ["a", "A", "b/a", "...", "é" * 500]
    for name in names:
        with LibraryOfContext(tmp_path / "library.sqlite", namespace=name) as library:
            library.note("A fact.", **KNOWN)
    assert len(list(tmp_path.glob("library.sqlite-shelves/*/shared.md"))) == len(names)


@pytest.mark.parametrize("edit", [str.upper, lambda text: text + "Mine.\n", lambda text: text[:-5]])
def test_an_edited_file_is_set_aside_and_reported(library, shelf, edit, caplog):
    library.note("First.", **KNOWN)
    shelf.write_text(edited := edit(shelf.read_text()))
    library.note("Second.", **KNOWN)

    (aside,) = shelf.parent.glob("shared.edited-*")
    assert aside.read_text() == edited
    assert len(headings(shelf)) == 2
    assert aside.name in caplog.text
    assert aside.name in library.status()["problems"][-1]
    aside.unlink()
    assert library.status()["healthy"]


@pytest.mark.parametrize("harmless", [os.utime, os.unlink])
def test_a_touched_or_deleted_file_is_no_problem(library, shelf, harmless):
    corrected(library)
    before = shelf.read_text()
    harmless(shelf)
    assert library.status()["healthy"]
    assert shelf.read_text() == before


@pytest.mark.parametrize("written_bytes", [0, 20, 10_000])
def test_a_writer_that_dies_while_appending_leaves_nothing_to_mend(tmp_path, shelf, written_bytes):
    program = f"""
import os, sys
from library_of_context import LibraryOfContext
library = LibraryOfContext(sys.argv[1])
library.note("First.", source="ops", basis="reported")
size = os.path.getsize(sys.argv[2])
def die(descriptor):
    os.ftruncate(descriptor, min(os.fstat(descriptor).st_size, size + {written_bytes}))
    os._exit(9)
os.fsync = die
library.note("Second.", source="ops", basis="reported")
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "library.sqlite", shelf]).returncode == 9
    with LibraryOfContext(tmp_path / "library.sqlite") as library:
        assert headings(shelf) == [f"{note.id}: finding, reported" for note in library.notes()[::-1]]
    assert shelf.read_text().count("Second.") == 1
    assert os.listdir(shelf.parent) == ["shared.md"]


def test_processes_share_a_file(tmp_path, shelf):
    program = """
import sys
from library_of_context import LibraryOfContext
with LibraryOfContext(sys.argv[1]) as library:
    for n in range(15):
        library.note(f"Fact {n}.", source="ops", basis="reported")
"""
    writers = [subprocess.Popen([sys.executable, "-c", program, tmp_path / "library.sqlite"]) for _ in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(headings(shelf)) == len(set(headings(shelf))) == 45
    assert os.listdir(shelf.parent) == ["shared.md"]


def test_a_file_that_cannot_be_written_costs_no_note(library, shelf):
    shelf.parent.parent.write_text("In the way.")
    note = library.note("A fact.", **KNOWN)
    assert library.notes() == [note]
    assert "cannot be written" in library.status()["problems"][-1]

    shelf.parent.parent.unlink()
    assert library.status()["healthy"]
    assert "A fact." in shelf.read_text()


def test_a_forgotten_note_leaves_its_file_and_takes_its_mark(library, shelf):
    old, new = corrected(library)
    report = library.forget([old.id])

    assert (report.kinds, report.leftovers) == ({"mark": 1, "note": 1}, [])
    assert headings(shelf) == [f"{new.id}: finding, reported"]
    assert library.note_history(new.id) == [new]
    library.forget(everything=True)
    assert not shelf.parent.exists()


def test_a_forgotten_note_leaves_no_byte_behind(library, tmp_path):
    old = library.note("Port heron.", source="egret", basis="reported")
    library.mark(old.id, "resolved", why="Reason crane.")
    context = library.open_context_governor("t")
    context.run_tool(dialects.call("openai", "a", "library_read", {"id": old.id}))
    library.forget([old.id])
    library.close()

    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert re.findall(b"heron|egret|crane", kept) == []


def test_a_teams_file_follows_approval_and_withdrawal(library, tmp_path):
    library.join_team("ops")
    proposal = library.promote(library.note("Port heron.", **KNOWN).id, team="ops")
    for decide, copies in ((library.approve_proposal, 2), (library.withdraw_proposal, 1)):
        decide(proposal.id)
        assert sum("heron" in path.read_text() for path in tmp_path.rglob("*.md")) == copies


def test_a_note_stays_retired_without_its_successor_or_mark(library, shelf):
    old, new = corrected(library)
    library.forget([new.id])
    assert library.read(old.id).mark.name == "superseded"
    library.forget([mark.id for mark in library.gather(kinds=["mark"])])

    assert (library.read(old.id).state, library.read(old.id).mark, library.notes()) == ("retired", None, [])
    assert headings(shelf) == [f"{old.id}: finding, reported, no longer holds"]


def test_forget_names_an_edited_file_that_it_cannot_clear(library, shelf):
    old, _ = corrected(library)
    shelf.write_text(shelf.read_text() + "Mine.")
    (leftover,) = library.forget([old.id]).leftovers

    (aside,) = shelf.parent.glob("shared.edited-*")
    assert aside.name in leftover
    assert "heron" not in shelf.read_text()


@pytest.mark.parametrize("filters", [{}, {"labels": ["shelf:shared"]}])
@pytest.mark.parametrize("was_here", [False, True])
def test_an_imported_mark_retires_its_note(library, other, shelf, tmp_path, was_here, filters):
    path, old = tmp_path / "export.jsonl", other.note("Port 8000.", **KNOWN)
    if was_here:
        other.export(path)
        library.import_(path)
    new = other.note("Port 9000.", **KNOWN, supersedes=old.id, why="Moved.")
    other.export(path, **filters)

    assert library.import_(path).reasons == []
    assert library.import_(path).new == 0
    assert library.notes() == [new]
    assert library.note_history(new.id) == other.note_history(new.id)
    assert headings(shelf)[-1] == f"{old.id}: marked superseded"


def test_an_import_adds_no_second_mark_and_no_cycle(library, other, tmp_path):
    path = tmp_path / "export.jsonl"
    a, b, c = (other.note(text, **KNOWN) for text in "abc")
    other.export(path)
    library.import_(path)
    for side, (earlier, later) in ((library, (a, b)), (other, (b, a))):
        side.mark(earlier.id, "amended", why="Better.", successor=later.id)
        side.mark(c.id, "resolved", why="Done.")
    other.export(path)

    cycle, second = library.import_(path).reasons
    assert "cycle" in cycle
    assert "already resolved" in second
    assert library.notes() == [b]


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("note", {"shelf": "../x"}),
        ("note", {"source": None}),
        ("note", {"cites": None}),
        ("note", {"checks": [{"kind": "magic"}]}),
        ("mark", {"mark": []}),
        ("mark", {"successor": 5}),
    ],
)
def test_malformed_details_are_refused_by_line(library, other, tmp_path, kind, damage):
    path = tmp_path / "export.jsonl"
    old, _ = corrected(other)
    other.export(path)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    number = max(n for n, line in enumerate(lines) if line.get("kind") == kind)
    lines[number]["details"] |= damage
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))

    (reason,) = library.import_(path).reasons
    assert reason.startswith(f"line {number + 1}: ")
    assert library.read(old.id).state == "retired"
    assert library.status()["healthy"]
