"""What a tool is, and who calls it.

The host sends the schemas with every request, so they are written by hand to keep them short. Only the
names of arguments are checked here. The library checks the values, and its errors say how to fix them.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import shown
from library_of_context.governor.engine import Engine
from library_of_context.interfaces.library import LibraryOfContext, LibraryView
from library_of_context.interfaces.mcp.arguments import given
from library_of_context.interfaces.operations import Access

Schema: TypeAlias = dict[str, Any]

TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "integer"}
TEXTS: Schema = {"type": "array", "items": TEXT}


def one_of(choices: Collection[str]) -> Schema:
    return TEXT | {"enum": list(choices)}


@dataclass(frozen=True, slots=True)
class Caller:
    """A client, which has one namespace and is not the owner."""

    engine: Engine
    namespace: str
    name: str
    """What it calls itself, which is kept as the author of what it writes."""

    @property
    def library(self) -> LibraryOfContext:
        return LibraryView(self.engine, self.namespace, Access.FILES)


@dataclass(frozen=True, slots=True)
class Tool:
    run: Callable[..., str]
    """Takes the caller, then the arguments by name. The tool is named after it."""
    description: str
    parameters: Mapping[str, Schema]
    required: Sequence[str] = ()
    reads_only: bool = False

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def schema(self) -> Schema:
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": dict(self.parameters), **required}

    def call(self, caller: Caller, arguments: Mapping[str, Any]) -> str:
        for name in arguments:
            if name not in self.parameters:
                raise InvalidInput(
                    f"{self.name} has no argument {shown(name)}. It takes {', '.join(self.parameters)}."
                )
        values = given(arguments, self.schema)
        if missing := [name for name in self.required if name not in values]:
            raise InvalidInput(f"{self.name} needs {' and '.join(missing)}. Call again with that.")
        return self.run(caller, **values)
