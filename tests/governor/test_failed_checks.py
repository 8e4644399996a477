"""A note whose check last failed says so wherever it appears."""

import pytest

from library_of_context.core.staleness import CHECK_FAILED, CHECK_FAILED_SOMEWHERE
from library_of_context.interfaces.cli import main
from library_of_context.interfaces.mcp.server import offered
from library_of_context.interfaces.mcp.tool import Caller
from support.checks import check, flags_of
from support.dialects import governor, open_library, sound
from support.hosts import Agent
from support.providers import continues

FACT = "The staging database listens on port 6543."
QUESTION = "Which port does the staging database use?"


@pytest.fixture
def library(path, tmp_path):
    (tmp_path / "db.toml").touch()
    with open_library(path) as opened:
        opened.set_project_folder(tmp_path)
        yield opened


def noted(library, **options):
    checks = [check("path_exists", "db.toml"), check("path_exists", ".")]
    return library.note(FACT, source="db.toml", basis="verified", checks=checks, **options)


def break_it(library):
    (library.project_folder() / "db.toml").unlink()
    library.run_checks()


def test_results_commands_and_tools_carry_the_warning(library, capsys):
    note, neighbour = noted(library, labels=["a:b"]), library.add("Bay 4.", labels=["a:b"])
    break_it(library)
    tools = {tool.name: tool for tool in offered(governor_tools=False, file_checks=True)}
    calls = {
        "search": {"query": QUESTION},
        "desk": {"subject": QUESTION},
        "gather": {},
        "timeline": {},
        "read": {"id": note.id},
        "traverse": {"id": neighbour.id},
    }

    found = [library.read(note.id), library.search(QUESTION)[0], library.notes()[0]]
    assert [each.warning for each in found] == [CHECK_FAILED] * 3
    for name, arguments in calls.items():
        assert CHECK_FAILED in tools[name].call(Caller(library.engine, "default", "host"), arguments)
    for command in (["search", "6543"], ["notes"], ["gather"], ["read", note.id]):
        main([*command, *flags_of(library)])
        assert capsys.readouterr().out.count(CHECK_FAILED) == 1


def test_a_hook_recalls_the_warning(tmp_path):
    agent = Agent.of(tmp_path)
    agent.prompt("Hello.")
    with agent.library() as library:
        (agent.folder / "db.toml").touch()
        noted(library)
        break_it(library)

    assert f"[{CHECK_FAILED}]: {FACT}" in agent.prompt(QUESTION)


@pytest.mark.parametrize("shelf", ["shared", "operator"])
def test_a_desk_that_shows_the_note_is_laid_again_when_it_fails_and_when_it_passes(library, path, shelf):
    noted(library, shelf=shelf)
    context = governor(library)
    assert FACT in sound(context.prepare(QUESTION), "openai")

    break_it(library)
    failed = context.prepare(QUESTION)
    library.run_checks()

    assert CHECK_FAILED in sound(failed, "openai")
    with open_library(path) as restarted:
        assert governor(restarted).prepare(QUESTION).messages == failed.messages
    (library.project_folder() / "db.toml").touch()
    library.brief()
    mended = sound(context.prepare(QUESTION), "openai")
    assert (FACT in mended, CHECK_FAILED in mended) == (True, False)
    assert [CHECK_FAILED in str(context.request(n).messages) for n in (1, 2, 3)] == [False, True, False]


def test_a_failure_that_a_desks_own_brief_finds_is_on_that_desk_and_costs_no_second_laying(library):
    noted(library, shelf="operator")
    (library.project_folder() / "db.toml").unlink()
    context = governor(library, brief=True)

    first = context.prepare("Hello.")
    context.commit("Hi.")

    assert CHECK_FAILED in first.messages[0]["content"]
    assert continues(first, context.prepare("Go on."))


def test_it_outlasts_a_check_that_cannot_run_but_not_the_projects_folder(library, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "db.toml").touch()
    library.set_project_folder(project)
    note = noted(library)
    break_it(library)
    project.rmdir()

    assert f"[{CHECK_FAILED}]: {FACT}" in library.brief().partition("Recent findings")[2]
    library.set_project_folder(tmp_path)
    assert library.read(note.id).warning is None


def test_a_teams_copy_follows_its_original_and_both_can_be_erased(library, path):
    note = noted(library)
    library.join_team("ops")
    library.approve_proposal(library.promote(note.id, team="ops").id)
    break_it(library)

    with open_library(path, namespace="other") as other:
        other.join_team("ops")
        assert (other.search(QUESTION)[0].warning, CHECK_FAILED in other.brief()) == (CHECK_FAILED, True)
        library.forget([note.id])
        assert other.search(QUESTION) == []


def test_a_library_wide_instruction_is_not_weakened_where_its_check_never_failed(library, path):
    note = noted(library, shelf="operator", library_wide=True)
    break_it(library)

    assert CHECK_FAILED in governor(library).prepare("Hello.").messages[0]["content"]
    with open_library(path, namespace="other") as other:
        assert governor(other).prepare("Hello.").messages[0]["content"] == FACT
        assert other.read(note.id).warning == CHECK_FAILED_SOMEWHERE
