"""Checks stay within the project's folder, end on time, and tell failing from not running."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from library_of_context import InvalidInput, LibraryError
from library_of_context.core.notes import Check
from library_of_context.governor import checks
from library_of_context.producers.notes.project_files import LARGEST_FILE_BYTES, PIECE_BYTES
from support.checks import approve, check, flags_of, noted, outcomes, results
from support.commands import HEAVY_PACKAGES, packages_loaded_by, run_libctx
from support.processes import eventually

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Shell checks, FIFOs and links need POSIX.")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "project").mkdir()
    (tmp_path / "project/app.toml").write_text("port = 8081\n")
    monkeypatch.chdir(tmp_path / "project")
    return Path.cwd()


def commands(library, *texts):
    note = noted(library, *(check("shell", text) for text in texts))
    assert approve(library, "y" * len(texts)).returncode == 0
    return note


def test_built_in_checks_follow_the_file(library, folder):
    note = noted(
        library,
        Check(kind="path_exists", target="app.toml"),
        check("file_contains", "app.toml", "8081"),
        check("file_unchanged", "app.toml"),
    )
    assert note.checks[2].expected == hashlib.sha256(b"port = 8081\n").hexdigest()
    assert outcomes(library, note) == ["passed"] * 3
    (folder / "app.toml").write_text("port = 9090\n")
    assert outcomes(library, note) == ["passed", "failed", "failed"]
    (folder / "app.toml").unlink()
    assert outcomes(library, note) == ["failed"] * 3
    shutil.rmtree(folder)
    assert outcomes(library, note) == ["could_not_run"] * 3


def test_the_first_note_with_a_check_takes_the_working_directory(library, folder, monkeypatch):
    noted(library)
    with pytest.raises(InvalidInput, match="cannot read"):
        noted(library, check("file_unchanged", "absent"))
    assert library.project_folder() is None
    noted(library, check("path_exists", "."))
    monkeypatch.chdir(folder.parent)
    assert outcomes(library, noted(library, check("path_exists", "app.toml"))) == ["passed"]
    assert library.project_folder() == folder


@pytest.mark.parametrize(
    "checks",
    [
        ["app.toml"],
        [check("exists", "a")],
        [check("path_exists", "")],
        [check("path_exists", "a", "b")],
        [check("file_contains", "a")],
        [check("file_unchanged", "app.toml", "abc")],
        [check("shell", "x" * 1001)],
        [check("shell", "a\0b")],
        [check("shell", "true") | {"approved": True}],
        [check("path_exists", str(number)) for number in range(11)],
    ],
)
def test_a_bad_check_is_refused_and_nothing_is_stored(library, checks):
    with pytest.raises(InvalidInput):
        noted(library, *checks)
    assert (library.notes(), library.project_folder()) == ([], None)


@pytest.mark.parametrize("kind", ["path_exists", "file_contains"])
@pytest.mark.parametrize("target", ["../outside.txt", "{parent}/outside.txt", "link", "up/outside.txt"])
def test_a_path_that_leads_out_is_neither_attached_nor_run(library, folder, kind, target):
    (folder / "link").symlink_to(folder.parent / "outside.txt")
    (folder / "up").symlink_to("..")
    library.set_project_folder(folder)
    expected = "private" if kind == "file_contains" else None
    outward = Check(kind=kind, target=target.format(parent=folder.parent), expected=expected)
    with pytest.raises(InvalidInput, match="project's folder"):
        noted(library, outward)
    (result,) = checks.run(library.engine.store, "default", [("imported", outward)], seconds=60)
    assert result.outcome == "could_not_run"
    assert "project's folder" in result.reason


def test_a_link_within_the_folder_is_followed(library, folder):
    (folder / "link").symlink_to("app.toml")
    assert outcomes(library, noted(library, check("file_contains", "link", "8081"))) == ["passed"]


def test_only_ordinary_files_are_read(library, folder):
    library.set_project_folder(folder.parent)
    os.mkfifo(folder / "fifo")
    with open(folder / "huge", "wb") as huge:
        huge.truncate(LARGEST_FILE_BYTES + 1)
    reasons = {
        "project/fifo": "not a regular file",
        "project": "not a regular file",
        "project/huge": "the limit is",
        "library.sqlite": "library's own",
    }
    note = noted(library, *(check("file_contains", target, "x") for target in reasons))
    for result in results(library, note):
        assert result.outcome == "could_not_run"
        assert reasons[result.check.target] in result.reason


def test_text_is_found_across_pieces_and_line_ends(library, folder):
    (folder / "long").write_bytes(b"." * (PIECE_BYTES - 4) + b"one\r\ntwo")
    assert outcomes(library, noted(library, check("file_contains", "long", "one\ntwo"))) == ["passed"]


def test_exit_statuses_and_reasons(library):
    expected = {
        "test -f app.toml && cat": ("passed", ""),
        r"echo first; printf '\033[31mport\tmoved\033[0m\n\n' >&2; exit 3": (
            "failed",
            "Exit status 3: port moved",
        ),
        "yes | head -c 5000000; echo end; false": ("failed", "Exit status 1: end"),
        "printf %0999d 0; false": ("failed", f"Exit status 1: {'0' * 159}…"),
        "./app.toml 2>/dev/null": ("could_not_run", "Exit status 126."),
        "./absent 2>/dev/null": ("could_not_run", "Exit status 127."),
        "kill -9 $$": ("could_not_run", "Ended by signal 9."),
    }
    found = results(library, commands(library, *expected))
    assert {result.check.target: (result.outcome, result.reason) for result in found} == expected


def test_commands_run_side_by_side_and_each_once(library, folder):
    meet = "echo ran >> {}; until test -f {}; do sleep 0.01; done"
    first = commands(library, meet.format("a", "b"), meet.format("b", "a"))
    second = noted(library, first.checks[0])
    found = [(result.note_id, result.outcome) for result in results(library, first, second)]
    assert found == [(first.id, "passed"), (first.id, "passed"), (second.id, "passed")]
    assert (folder / "a").read_text() == "ran\n"


def test_no_process_outlasts_its_check(library, folder):
    slow = commands(library, "sleep 600 & echo $! > slow; wait", "sleep 600 & echo $! > quick")
    found = results(library, slow, noted(library, check("path_exists", "app.toml")), seconds=2)
    assert [result.outcome for result in found] == ["could_not_run", "passed", "passed"]
    assert "time limit of 2 s" in found[0].reason

    def has_ended(name):
        pid = (folder / name).read_text().strip()
        if Path("/proc").is_dir():
            try:
                return ") Z " in Path(f"/proc/{pid}/stat").read_text()
            except OSError:
                return True
        return subprocess.run(["ps", "-p", pid], capture_output=True).returncode != 0

    eventually(lambda: has_ended("slow") and has_ended("quick"), 10)


def test_an_interrupted_brief_ends_its_commands(library, folder):
    commands(library, "echo $$ > pid; kill -INT $PPID; exec sleep 600")
    assert run_libctx("brief", *flags_of(library)).returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((folder / "pid").read_text()), 0)


def test_a_check_cannot_start_further_commands(library, folder):
    (folder / "nested.py").write_text(
        "from library_of_context.governor import checks\nchecks.execute('true', '.', lambda: False)"
    )
    (result,) = results(library, commands(library, f"{shlex.quote(sys.executable)} nested.py"))
    assert "cannot start further shell checks" in result.reason


def test_checking_loads_nothing_heavy():
    assert not HEAVY_PACKAGES & packages_loaded_by("import library_of_context.governor.checks")


@pytest.mark.parametrize("fault", [{"cites": ["nothing"]}, {"why": "Alone."}, {"labels": ["shelf:agent"]}])
def test_a_refused_note_sets_no_folder(library, tmp_path, monkeypatch, fault):
    monkeypatch.chdir(tmp_path)
    library.set_project_folder(None)
    with pytest.raises(LibraryError):
        noted(library, check("path_exists", "."), **fault)
    assert library.project_folder() is None
    noted(library, check("path_exists", "."))
    assert library.project_folder() == tmp_path.resolve()
