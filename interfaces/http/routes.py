"""The routes: one for each operation that is served, with the method's signature as its schema."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.limits import USUAL_PREVIEW_CHARACTERS
from library_of_context.core.settings import DEFAULT_NAMESPACE
from library_of_context.core.validation import shown
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.http import wire
from library_of_context.interfaces.library import LibraryOfContext
from library_of_context.interfaces.operations import Operation, operations_of

_NAMESPACE = Parameter("namespace", Parameter.KEYWORD_ONLY, default=DEFAULT_NAMESPACE, annotation=str)
# In Python a listing has whole records. A body has to ask for that, with null, as ``connect`` does.
_OWN_DEFAULTS = {"preview_characters": USUAL_PREVIEW_CHARACTERS}


@dataclass(frozen=True)
class Route:
    path: str
    operation: Operation
    settings: Mapping[str, Parameter]
    """The fields that open the governor. A method of the library has none."""
    arguments: Mapping[str, Parameter]

    @property
    def method(self) -> str:
        return self.operation.name

    @property
    def description(self) -> str:
        return self.operation.description

    @property
    def returns(self) -> Any:
        annotation = self.operation.signature.return_annotation
        return None if annotation in (ContextGovernor, "ContextGovernor") else annotation

    @property
    def fields(self) -> dict[str, Parameter]:
        return {"namespace": _NAMESPACE, **self.settings, **self.arguments}

    @property
    def required(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.default is Parameter.empty]

    def check_fields(self, body: Mapping[str, object]) -> None:
        """Only names are checked here. The library checks values, as it does for any caller."""
        fields = self.fields
        for name in body:
            if name not in fields:
                close = difflib.get_close_matches(name[:80], fields, n=1)
                advice = f"Did you mean {close[0]!r}?" if close else f"Its fields are {', '.join(fields)}."
                raise InvalidInput(f"{self.path} has no field {shown(name)}. {advice}")
        for name in self.required:
            if name not in body:
                raise InvalidInput(f"{self.path} needs the field {name!r}. Add it to the body.")

    def call(self, library: LibraryOfContext, body: Mapping[str, Any]) -> object:
        if not self.settings:
            return self._call_on(library, body)
        with library.open_context_governor(**_among(body, self.settings)) as context:
            return self._call_on(context, body)

    def _call_on(self, target: object, body: Mapping[str, Any]) -> object:
        member = getattr(target, self.method)
        result = member(**_among({**_OWN_DEFAULTS, **body}, self.arguments)) if callable(member) else member
        # A governor cannot be sent. The caller names it by its thread's id.
        return None if isinstance(result, ContextGovernor) else result


def _among(body: Mapping[str, Any], names: Mapping[str, Parameter]) -> dict[str, Any]:
    return {name: value for name, value in body.items() if name in names}


def _route(prefix: str, operation: Operation, settings: Mapping[str, Parameter]) -> Route:
    arguments = {
        name: parameter.replace(default=_OWN_DEFAULTS.get(name, parameter.default))
        for name, parameter in operation.signature.parameters.items()
    }
    if clash := arguments.keys() & {"namespace", *settings}:
        raise TypeError(f"{operation.name} reuses {clash}, which a body already holds.")
    return Route(wire.path(prefix, operation.name), operation, settings, arguments)


def _routes() -> Iterator[Route]:
    library = [_route("library", each, {}) for each in operations_of(LibraryOfContext) if each.is_served]
    [settings] = [route.arguments for route in library if route.method == "open_context_governor"]
    yield from (
        _route("context", each, settings) for each in operations_of(ContextGovernor) if each.is_served
    )
    yield from library


ROUTES = tuple(_routes())
