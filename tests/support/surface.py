"""The public names: those that the code has and the manual shows.

The snapshot lists the released ones, one fact on each line. Run this module to add the manual's new names.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import re
import typing
from collections.abc import Iterable

from library_of_context.interfaces.cli.parser import build_parser
from library_of_context.interfaces.mcp.server import offered
from support.commands import ROOT

SNAPSHOT = ROOT / "tests" / "released" / "surface.txt"
PACKAGE = "library_of_context"
MODULES = (PACKAGE, f"{PACKAGE}.langchain", f"{PACKAGE}.openai_agents")
NEEDS = " needs "


class Fact(typing.NamedTuple):
    line: str
    words: tuple[str, ...] = ()
    """The fact is public if the manual has all of these in its code."""


def released() -> set[str]:
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def current() -> list[Fact]:
    return [*_python(), *_command("libctx", build_parser()), *_routes(), *_tools()]


def broken(old: Iterable[str], new: Iterable[str]) -> list[str]:
    """The old lines that do not hold. A call may require fewer arguments than it did, but no others."""
    lines = set(new)
    needs = dict(_split_needs(line) for line in lines if NEEDS in line)
    # An argument that was required may have gained a default.
    lines |= {re.sub(r"=.*\)", ")", line) for line in lines}

    def holds(line):
        if NEEDS not in line:
            return line in lines
        name, required = _split_needs(line)
        return name in needs and needs[name] <= required

    return sorted(line for line in old if not holds(line))


def documented(facts: Iterable[Fact]) -> set[str]:
    shown = set()
    for path in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        code = " ".join(re.findall(r"(?s)```.*?```|`.+?`", path.read_text(encoding="utf-8")))
        shown.update(re.findall(r"[\w-]+", code), re.findall(r"\w+\(", code))
    return {fact.line for fact in facts if shown.issuperset(fact.words)}


def _python():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            path, value = f"python {module.__name__.removeprefix(PACKAGE)}.{name}", getattr(module, name)
            yield Fact(path, (name,))
            yield from _class(path, value) if inspect.isclass(value) else _signature(path, value, name)


def _class(path, cls):
    name = cls.__name__
    foreign = [base for base in cls.__mro__ if not base.__module__.startswith(PACKAGE)]
    members = {member for member in dir(cls) if not any(hasattr(base, member) for base in foreign)}
    yield from (Fact(f"{path} is a {base.__name__}", (name, base.__name__)) for base in cls.__mro__[1:])
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    elif not issubclass(cls, Exception):
        # Users call a constructor only if the manual does.
        yield from _signature(path, cls.__init__, f"{name}(")
    for member in members:
        if member in ("__enter__", "__aenter__"):
            yield Fact(f"{path}.{member}", (name,))
        elif not member.startswith("_"):
            yield Fact(f"{path}.{member}", (member,))
            if inspect.isfunction(function := getattr(cls, member, None)):
                yield from _signature(f"{path}.{member}", function, member)


def _signature(path, function, word):
    """Callers also depend on each argument's position, default and choices."""
    parameters = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    for place, each in enumerate(parameters, 1):
        default = "" if each.default is each.empty else f"={each.default!r}"
        at = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        yield Fact(f"{path}({each.name}{default}){at}", (word,) if at else (word, each.name))
        for kind in (each.annotation, *typing.get_args(each.annotation)):  # It may also take None.
            for choice in typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else ():
                yield Fact(f"{path}({each.name}) takes {choice}", (each.name, choice))
    yield _needs(path, [each.name for each in parameters if each.default is each.empty], word)


def _command(name, parser):
    """argparse has no public way to list a parser's arguments."""
    path, word, required, place = f"command {name}", name.split()[-1], [], 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner_name, inner in action.choices.items():
                yield from _command(f"{name} {inner_name}", inner)
        elif not isinstance(action, argparse._HelpAction):
            place += not action.option_strings
            for spelling in action.option_strings or [f"argument {place}"]:
                words = (word, spelling) if action.option_strings else (word,)
                yield Fact(f"{path} {spelling}", words)
                for choice in action.choices or ():
                    yield Fact(f"{path} {spelling} takes {choice}", (word, choice))
            if action.required and action.nargs != "*":
                required.append(spelling)
    yield _needs(path, required, word)


def _routes():
    """From docs/openapi.json, which is part of the manual. Another test keeps it true to the server."""
    for route, methods in json.loads((ROOT / "docs" / "openapi.json").read_bytes())["paths"].items():
        if "post" in methods:
            body = methods["post"]["requestBody"]["content"]["application/json"]["schema"]
            yield from (Fact(f"route {route} {field}") for field in body["properties"])
            yield _needs(f"route {route}", body.get("required", ()))


def _tools():
    """A client reads every argument from the tool's own schema."""
    for tool in offered(governor_tools=True, file_checks=True):
        yield from (Fact(f"tool {tool.name} {parameter}", (tool.name,)) for parameter in tool.parameters)
        yield _needs(f"tool {tool.name}", tool.required, tool.name)


def _needs(path, required, *words):
    return Fact(f"{path}{NEEDS}{', '.join(sorted(required)) or 'nothing'}", words)


def _split_needs(line):
    name, _, required = line.partition(NEEDS)
    return name, set(required.split(", ")) - {"nothing"}


if __name__ == "__main__":
    lines = released() | documented(current())
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
