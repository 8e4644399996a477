"""What a tool is, who calls it, and how its arguments are read.

The host sends the schemas with every request, so they are written by hand to keep them short. Only the
names of arguments are checked here. The library checks the values, and its errors say how to fix them.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import shown
from library_of_context.governor.engine import Engine
from library_of_context.interfaces.library import LibraryOfContext, LibraryView
from library_of_context.interfaces.operations import Access

Schema: TypeAlias = dict[str, Any]

TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "integer"}
TEXTS: Schema = {"type": "array", "items": TEXT}
_IDS = ("id", "supersedes", "successor")
"""These arguments may come in the brackets in which results show an id."""


def one_of(choices: Collection[str]) -> Schema:
    return TEXT | {"enum": list(choices)}


@dataclass(frozen=True, slots=True)
class Caller:
    """A client, which has one namespace and is not the owner."""

    engine: Engine
    namespace: str
    name: str
    """What it calls itself, which is kept as the author of what it writes."""
    began_micros: int = 0
    """When the server started. A host starts one for each session, so this tells its sessions apart."""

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
        values = _given(arguments, self.schema)
        if missing := [name for name in self.required if name not in values]:
            raise InvalidInput(f"{self.name} needs {' and '.join(missing)}. Call again with that.")
        return self.run(caller, **values)


def _given(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that have a value, each as the type that the object's ``schema`` gives it.

    Models in strict mode must write every argument, so they write null or "" for those they do not mean.
    """
    properties, required = schema["properties"], schema.get("required", ())
    values = {name: _typed(value, properties.get(name, {})) for name, value in arguments.items()}
    for name in _IDS:
        if isinstance(values.get(name), str):
            values[name] = values[name].strip("[] ")
    return {
        name: value
        for name, value in values.items()
        if value is not None and (value not in ("", "null") or name in required)
    }


def _typed(value: Any, schema: Mapping[str, Any]) -> Any:
    """Hosts send a list as JSON text, and a number as a string. What cannot be read is left as it is."""
    types = {each.get("type") for each in schema.get("anyOf", [schema])}
    if isinstance(value, str) and not types & {"string", None}:
        value = _parsed(value.strip())
    if types == {"string"} and type(value) is int:  # Some hosts parse a text such as "8000".
        return str(value)
    if types == {"string"} and isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if "integer" in types and isinstance(value, float) and value.is_integer():
        return int(value)
    if schema.get("type") == "array":
        # One item may come without its list. A comma or a bracket suggests a list that is badly written.
        if isinstance(value, dict) or (isinstance(value, str) and not set(value) & set(",[")):
            value = [value]
        if isinstance(value, list):
            return [_typed(item, schema["items"]) for item in value if item not in (None, "")]
    return _given(value, schema) if isinstance(value, dict) and "properties" in schema else value


def _parsed(text: str) -> Any:
    """Also reads a list in single quotes, which is how the library's errors show one."""
    try:
        return json.loads(text if '"' in text else text.replace("'", '"')) if text else None
    except (ValueError, RecursionError):
        return text
