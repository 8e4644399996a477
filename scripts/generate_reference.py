"""Write the command reference and the Python reference from the source.

Each page starts with text that is written by hand. Everything after its marker comment is replaced.
"""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import library_of_context
from library_of_context import ContextGovernor, GovernedTextAgent, LibraryOfContext, langchain, openai_agents
from library_of_context.interfaces.cli.parser import build_parser
from library_of_context.interfaces.http.routes import ROUTES
from library_of_context.interfaces.operations import Access, Operation, operations_of

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- The rest is written by `make generate`. Edit the source, not this page. -->"
SHARED_FLAGS = ("--db", "--namespace", "--redis-url", "--json")


def generated_files() -> dict[Path, str]:
    pages = {DOCS / "cli.md": _commands(build_parser(), "##"), DOCS / "python.md": _python()}
    return {path: _page(path, blocks) for path, blocks in pages.items()}


def _page(path: Path, blocks: Iterable[str]) -> str:
    text = path.read_text(encoding="utf-8")
    return "\n\n".join([text[: text.index(MARKER)] + MARKER, *filter(None, blocks)]) + "\n"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (header, *rows))
    first, *others = (f"| {' | '.join(row)} |" for row in cells)
    return "\n".join([first, "|---" * len(header) + "|", *others]) if others else ""


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


# Commands. argparse has no public way to list a parser's arguments.


def _commands(parser: argparse.ArgumentParser, heading: str) -> Iterator[str]:
    for group in parser._actions:
        if isinstance(group, argparse._SubParsersAction):
            for choice in group._choices_actions:
                command = group.choices[choice.dest]
                yield f"{heading} {command.prog}"
                yield from _command(command, choice.help or "")
                yield from _commands(command, f"{heading}#")


def _command(command: argparse.ArgumentParser, summary: str) -> Iterator[str]:
    hidden = (argparse._HelpAction, argparse._SubParsersAction)
    actions = [each for each in command._actions if not isinstance(each, hidden)]
    shared = [flag for flag in SHARED_FLAGS if any(flag in each.option_strings for each in actions)]
    yield f"{summary[:1].upper()}{summary[1:]}." + (f" Takes {_names(shared)}." if shared else "")
    own = [each for each in actions if not set(each.option_strings) & set(SHARED_FLAGS)]
    own.sort(key=lambda action: bool(action.option_strings))
    yield _table(("Argument", "Meaning"), (_argument(command, action) for action in own))


def _argument(command: argparse.ArgumentParser, action: argparse.Action) -> tuple[str, str]:
    formatter = argparse.HelpFormatter(command.prog)
    value = formatter._format_args(action, action.dest.upper()) if action.nargs != 0 else ""
    required = " (required)" if action.required and action.option_strings else ""
    is_switch = isinstance(action, argparse.BooleanOptionalAction)
    usage = " ".join([" / ".join(action.option_strings[0 if is_switch else -1 :]), value]).strip()
    return f"`{usage}`{required}", (action.help or "") % vars(action)


# Python


def _python() -> Iterator[str]:
    exports = {name: getattr(library_of_context, name) for name in library_of_context.__all__}
    errors = [each for each in exports.values() if isinstance(each, type) and issubclass(each, Exception)]
    results = [each for each in exports.values() if dataclasses.is_dataclass(each)]
    results.remove(library_of_context.EmbedderSpec)

    yield "## Entry points"
    for name, value in exports.items():
        if value not in (*errors, *results):
            yield from _entry_point(name, value)
    yield from _entry_point("turn", GovernedTextAgent.turn, "A method of `GovernedTextAgent`. ")
    for module in (langchain, openai_agents):
        for name in module.__all__:
            yield from _entry_point(name, getattr(module, name), f"In `{module.__name__}`. ")

    for title, cls, prefix in (
        ("library", LibraryOfContext, "library"),
        ("governor", ContextGovernor, "context"),
    ):
        yield f"## The {title}"
        for operation in operations_of(cls):
            yield from _operation(operation, prefix)
        declared = {operation.name for operation in operations_of(cls)}
        others = [name for name in vars(cls) if not name.startswith("_") and name not in declared]
        yield f"### Other members of the {title}"
        yield _table(("Name", "Description"), ((f"`{name}`", _docstring(vars(cls)[name])) for name in others))

    yield "## Results"
    yield _table(("Type", "Fields", "Description"), map(_result, results))
    yield "## Errors"
    yield _table(("Error", "Is a", "Description"), map(_error, errors))


def _entry_point(name: str, value: object, where: str = "") -> Iterator[str]:
    yield f"### {name}"
    if value is ContextGovernor:  # Its constructor is private.
        yield f"`{name}`"
    elif callable(value):
        yield f"`{name}{_parameters(inspect.signature(value))}`"
    yield where + _docstring(value)


def _operation(operation: Operation, prefix: str) -> Iterator[str]:
    parameters = "" if operation.is_property else _parameters(operation.signature)
    returns = re.sub(r"\w+\.|'", "", inspect.formatannotation(operation.signature.return_annotation))
    yield f"### {prefix}.{operation.name}"
    yield f"`{operation.name}{parameters}` returns `{returns}`."
    yield operation.description.replace("``", "`")
    yield " ".join(_access(operation, f"/{prefix}/"))


def _access(operation: Operation, prefix: str) -> Iterator[str]:
    if not operation.is_served:
        yield "Only for the owner: it has no route."
        return
    [path] = [each.path for each in ROUTES if each.path.startswith(prefix) and each.method == operation.name]
    yield f"Route: `POST {path}`."
    if Access.ERASE in operation.needs:
        yield "It needs `--allow-erase`."
    for name, needs in operation.options.items():
        yield (
            f"`{name}` needs `--allow-erase`."
            if needs is Access.ERASE
            else f"`{name}` is only for the owner."
        )
    if operation.files:
        yield f"The port refuses a file in {_names(operation.files)}."


def _parameters(signature: inspect.Signature) -> str:
    """Names and defaults, without types."""
    empty = inspect.Parameter.empty
    plain = [each.replace(annotation=empty) for each in signature.parameters.values() if each.name != "self"]
    return str(inspect.Signature(plain))


def _result(cls: type) -> tuple[str, str, str]:
    return f"`{cls.__name__}`", _names(field.name for field in dataclasses.fields(cls)), _docstring(cls)


def _error(cls: type) -> tuple[str, str, str]:
    return f"`{cls.__name__}`", _names(base.__name__ for base in cls.__bases__), _docstring(cls)


def _docstring(value: object) -> str:
    """A dataclass without a docstring gets its signature as one. That is left out."""
    text = inspect.cleandoc(value.__doc__ or "")
    return "" if re.match(r"\w+\(", text) else text.replace("``", "`")


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text, encoding="utf-8")
