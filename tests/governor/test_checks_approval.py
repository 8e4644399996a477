"""A command runs only where the owner approved that text, at a terminal."""

import json
import os
import subprocess

import pytest

from library_of_context import InvalidInput, LibraryOfContext, connect
from library_of_context.interfaces.library import LibraryView
from library_of_context.interfaces.operations import Access
from library_of_context.store import approvals
from support.checks import approve, check, flags_of, noted, outcomes, results
from support.commands import LIBCTX, run_libctx
from support.serving import serving

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Shell checks need POSIX.")

TOUCH = check("shell", "touch zanzibar")


@pytest.fixture(autouse=True)
def folder(tmp_path, library):
    (tmp_path / "project").mkdir()
    library.set_project_folder(tmp_path / "project")
    return library.project_folder()


def standing(library, *flags):
    return json.loads(run_libctx("approve", *(flags or ["--list"]), "--json", *flags_of(library)).stdout)


def test_only_the_text_that_was_approved_runs_until_it_is_revoked(library, folder):
    note = noted(library, TOUCH)
    assert approve(library, "n").returncode == 0
    assert "libctx approve" in results(library, note)[0].reason
    assert not (folder / "zanzibar").exists()
    assert str(folder) in approve(library).stderr
    near = noted(library, check("shell", "touch  zanzibar"))
    assert outcomes(library, note, near) == ["passed", "could_not_run"]
    assert (folder / "zanzibar").exists()
    assert run_libctx("approve", "--revoke", "touch", *flags_of(library)).returncode == 1
    assert standing(library, "--revoke", "touch zanzibar")["approved"] == []
    assert outcomes(library, note) == ["could_not_run"]


@pytest.mark.parametrize("flags", [[], ["--yes"]])
def test_nothing_is_approved_without_a_terminal(library, flags):
    note = noted(library, TOUCH)
    run = subprocess.run([*LIBCTX, "approve", *flags, *flags_of(library)], input=b"y\n", capture_output=True)
    assert run.returncode != 0
    assert outcomes(library, note) == ["could_not_run"]


def test_the_question_hides_nothing(library):
    noted(library, check("shell", "true\r\x1b[2K\n\u200b\u0430«" + " " * 300 + "b"))
    spelt = "true«U+000D»«U+001B»[2K«U+000A»«U+200B»«U+0430»«U+00AB»«300 spaces»b"
    assert f"command    {spelt}\n" in approve(library, "n").stderr


def test_approval_is_bound_to_the_folder(library, folder, tmp_path):
    note = noted(library, TOUCH)
    approve(library)
    library.set_project_folder(folder)
    assert outcomes(library, note) == ["passed"]
    assert "revoked" in run_libctx("project", tmp_path, *flags_of(library)).stderr
    assert outcomes(library, note) == ["could_not_run"]
    with library.engine.store.writing() as db:  # An answer to a question that showed the old folder.
        assert not approvals.grant(db, "default", folder, "touch zanzibar")
    with pytest.raises(InvalidInput, match="not a folder"):
        library.set_project_folder(tmp_path / "absent")
    assert json.loads(run_libctx("project", "--unset", "--json", *flags_of(library)).stdout)["folder"] is None


def test_a_library_wide_command_is_approved_where_it_is_read(library, folder, tmp_path):
    wide = noted(library, TOUCH, shelf="operator", library_wide=True)
    noted(library, check("shell", "true"))
    approve(library, "yy")
    with LibraryOfContext(tmp_path / "library.sqlite", namespace="other") as other:
        other.set_project_folder(folder)
        assert outcomes(other, wide) == ["could_not_run"]
        assert standing(other)["awaiting"] == [{"command": "touch zanzibar", "note_id": wide.id}]
        approve(other)
        assert standing(library, "--revoke-all")["approved"] == []
        assert (outcomes(library, wide), outcomes(other, wide)) == (["could_not_run"], ["passed"])


def test_an_import_brings_neither_folder_nor_approval(library, folder, tmp_path):
    noted(library, TOUCH)
    approve(library)
    export = tmp_path / "export.jsonl"
    library.export(export, all_namespaces=True)
    assert str(folder) not in export.read_text()
    with LibraryOfContext(tmp_path / "copy.sqlite") as copy:
        copy.import_(export, all_namespaces=True)
        assert copy.project_folder() is None
        copy.set_project_folder(folder)
        assert outcomes(copy, *copy.notes()) == ["could_not_run"]


def test_a_socket_caller_neither_chooses_the_folder_nor_approves(library, folder, tmp_path):
    library.set_project_folder(None)
    with (
        serving(tmp_path / "library.sqlite", "--socket", tmp_path / "s.sock") as governor,
        connect(governor.socket) as remote,
        governor.http() as http,
    ):
        note = noted(remote, TOUCH, check("path_exists", "."))
        with pytest.raises(InvalidInput, match="libctx project"):
            noted(remote, check("file_unchanged", "README.md"))
        with pytest.raises(InvalidInput):
            noted(remote, TOUCH | {"approved": True})
        routes = " ".join(http.get("/openapi.json").json()["paths"])
    assert "note" in routes
    assert "approv" not in routes
    assert "project" not in routes
    assert ["libctx project" in result.reason for result in results(library, note)] == [True, True]
    library.set_project_folder(folder)
    assert outcomes(library, note) == ["could_not_run", "passed"]


def test_erasing_the_last_note_with_a_command_erases_its_approval(library, tmp_path):
    first, second = noted(library, TOUCH), noted(library, TOUCH)
    approve(library)
    library.forget([first.id])
    assert outcomes(library, second) == ["passed"]
    library.forget([second.id])
    files = [tmp_path / "library.sqlite", tmp_path / "library.sqlite-wal"]
    assert not any(b"zanzibar" in subprocess.check_output(["cat", file]) for file in files)
    assert outcomes(library, noted(library, TOUCH)) == ["could_not_run"]


def test_an_import_cannot_mark_a_command_as_approved(library, folder, tmp_path):
    noted(library, TOUCH)
    export = tmp_path / "export.jsonl"
    library.export(export)
    export.write_text(export.read_text().replace('"touch zanzibar"', '"touch zanzibar", "approved": true'))
    with LibraryOfContext(tmp_path / "copy.sqlite") as copy:
        copy.set_project_folder(folder)
        copy.import_(export)
        assert (copy.notes(), standing(copy)["approved"]) == ([], [])


@pytest.mark.parametrize("name", [".env", "local/pin.txt", "link"])
def test_a_guess_at_a_private_file_tells_nothing_until_it_is_approved(library, folder, name):
    (folder / "local").mkdir()
    (folder / ".gitignore").write_text("local/\n")
    (folder / "link").symlink_to("local/pin.txt")
    for each in (".env", "local/pin.txt", "public.txt"):
        (folder / each).write_text('PIN="4é"\n')
    with LibraryView(library.engine, library.namespace, Access.FILES) as model:
        guesses = [noted(model, check("file_contains", name, guess)) for guess in ('PIN="4é', 'PIN="5')]
        public = noted(model, check("file_contains", "public.txt", "PIN"))
        with pytest.raises(InvalidInput, match="hidden or ignored"):
            noted(model, check("file_unchanged", name))
    own = noted(library, check("file_unchanged", name))

    assert outcomes(library, *guesses, public, own) == ["could_not_run", "could_not_run", "passed", "passed"]
    assert approve(library, "yy").stderr.count("hidden or ignored file") == 2
    assert outcomes(library, *guesses) == ["passed", "failed"]
