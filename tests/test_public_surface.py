"""A program written against a release keeps working: names, arguments, commands, routes and MCP tools."""

from support import surface


def test_nothing_that_was_released_is_gone_or_changed():
    assert sorted(surface.released() - surface.current()) == []


def test_all_that_is_public_is_in_the_snapshot():
    new = sorted(surface.current() - surface.released())

    assert not new, "If these are to be kept for good, run `make surface`. If not, make them private."
