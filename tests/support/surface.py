"""All that programs can depend on, a fact a line. Run as a module, it adds new facts to the snapshot."""

import argparse
import dataclasses
import importlib
import inspect
import typing
from pathlib import Path

from library_of_context.interfaces.cli import running
from library_of_context.interfaces.http.routes import ROUTES
from library_of_context.interfaces.mcp.server import offered

SNAPSHOT = Path(__file__).parents[1] / "released" / "surface.txt"
MODULES = ("library_of_context", "library_of_context.langchain", "library_of_context.openai_agents")


def current() -> set[str]:
    return {*_python(), *_command("libctx", running.build_parser()), *_routes(), *_tools()}


def released() -> set[str]:
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def _python():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield from _member(
                f"python {module.__name__.replace(MODULES[0], '')}.{name}", getattr(module, name)
            )


def _member(name, value):
    yield name
    if inspect.isfunction(value):
        yield from _signature(name, value)
    elif inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.startswith(MODULES[0])]
        public = importlib.import_module(MODULES[0]).__all__
        yield from (f"{name} is a {base.__name__}" for base in ours[1:] if base.__name__ in public)
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
        elif "__init__" in vars(value):
            yield from _signature(name, value.__init__)
        for member in {member for base in ours for member in vars(base)}:
            if not member.startswith("_") or member in ("__enter__", "__aenter__"):
                yield from _member(f"{name}.{member}", getattr(value, member))


def _signature(name, function):
    """Positions, defaults and choices count, since callers depend on them."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters, 1):
        default = "" if each.default is each.empty else f"={each.default!r}"
        at = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({each.name}{default}){at}"
        if typing.get_origin(each.annotation) is typing.Literal:
            yield from (f"{name}({each.name}) takes {choice}" for choice in typing.get_args(each.annotation))
    yield _needs(name, [each.name for each in parameters if each.default is each.empty])


def _command(name, parser):
    """argparse has no public way to list a parser's arguments."""
    required = []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from _command(f"{name} {word}", inner)
        elif not isinstance(action, argparse._HelpAction):
            for spelling in action.option_strings or [f"<{action.dest}>"]:
                yield f"command {name} {spelling}"
                yield from (f"command {name} {spelling} takes {choice}" for choice in action.choices or ())
            if action.required and action.nargs != "*":
                required.append(spelling)
    yield _needs(f"command {name}", required)


def _routes():
    for route in ROUTES:
        yield from (f"route {route.path} {field}" for field in route.fields)
        yield _needs(f"route {route.path}", route.required)


def _tools():
    for tool in offered(governor_tools=True, file_checks=True):
        yield from (f"tool {tool.name} {parameter}" for parameter in tool.parameters)
        yield _needs(f"tool {tool.name}", tool.required)


def _needs(name, required):
    """One line for all of them, so that a new required argument takes a released line away."""
    return f"{name} needs {', '.join(sorted(required)) or 'nothing'}"


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(released() | current())), encoding="utf-8")
