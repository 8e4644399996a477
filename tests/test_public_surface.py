"""A program that follows the manual keeps working: names, arguments, commands, routes and MCP tools."""

import pytest

from library_of_context import LibraryOfContext, Request
from support import surface


def broken():
    return surface.broken(surface.released(), (fact.line for fact in surface.current()))


def test_nothing_that_was_released_is_gone_or_changed():
    assert broken() == [], "Put it back, or delete its line and give the upgrade step in CHANGELOG.md."


@pytest.mark.parametrize(
    ("add", "lost"),
    [
        (lambda self, text, *, labels=(), team=None: None, []),
        (lambda self, text="", *, labels=(): None, []),
        (lambda self, text: None, ["(labels=())"]),
        (lambda self, team=None, text="", *, labels=(): None, ["(text) at 1"]),
        (lambda self, text, *, team, labels=(): None, [" needs text"]),
    ],
    ids=["new option", "new default", "lost option", "moved argument", "new required argument"],
)
def test_only_a_change_that_breaks_a_caller_is_reported(add, lost, monkeypatch):
    monkeypatch.setattr(LibraryOfContext, "add", add)

    assert broken() == [f"python .LibraryOfContext.add{ending}" for ending in lost]


def test_a_lost_name_is_reported_and_a_new_one_is_not(monkeypatch):
    monkeypatch.setattr(Request, "cost", 0, raising=False)
    monkeypatch.setattr("library_of_context.langchain.__all__", [])

    assert "python .langchain.GovernorMiddleware" in broken()
    assert [line for line in broken() if "GovernorMiddleware" not in line] == []
