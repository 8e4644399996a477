"""The socket's routes: one a method, with the method's own signature as its schema.

To serve another method, forward it in the client and run ``make openapi``. Nothing is served unless the
client has it, because some methods are for the library's owner alone.
"""

import difflib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.core.limits import USUAL_PREVIEW_CHARACTERS
from library_of_context.core.settings import DEFAULT_NAMESPACE
from library_of_context.core.validation import shown
from library_of_context.interfaces.context import ContextGovernor
from library_of_context.interfaces.http.client import RemoteGovernor, RemoteLibrary
from library_of_context.interfaces.library import LibraryOfContext

_NAMESPACE = Parameter("namespace", Parameter.KEYWORD_ONLY, default=DEFAULT_NAMESPACE, annotation=str)
# In Python a listing has whole records. A body has to ask for that, with null, as ``connect`` does.
_OWN_DEFAULTS = {"preview_characters": USUAL_PREVIEW_CHARACTERS}


@dataclass(frozen=True)
class Route:
    path: str
    method: str
    description: str
    settings: Mapping[str, Parameter]
    """The fields that open the governor. A method of the library has none."""
    arguments: Mapping[str, Parameter]
    returns: Any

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
        # A governor cannot travel, and need not: the caller reaches it by its thread's id.
        return None if isinstance(result, ContextGovernor) else result


def _among(body: Mapping[str, Any], names: Mapping[str, Parameter]) -> dict[str, Any]:
    return {name: value for name, value in body.items() if name in names}


def _route(prefix: str, owner: type, method: str, settings: Mapping[str, Parameter]) -> Route:
    member = getattr(owner, method)
    function: Callable[..., object] = getattr(member, "fget", member)
    signature = inspect.signature(function, eval_str=True)
    arguments = {
        name: parameter.replace(default=_OWN_DEFAULTS.get(name, parameter.default))
        for name, parameter in signature.parameters.items()
        if name != "self"
    }
    if clash := arguments.keys() & {"namespace", *settings}:
        raise TypeError(f"{owner.__name__}.{method} reuses {clash}, which a body already holds.")
    returns = None if signature.return_annotation is ContextGovernor else signature.return_annotation
    path = f"/{prefix}/{method.removesuffix('_')}"  # Only Python reserves the word import.
    return Route(path, method, inspect.getdoc(function) or "", settings, arguments, returns)


def _forwarded(remote: type) -> list[str]:
    return [name for name in dir(remote) if not name.startswith("_") and name not in ("close", "thread_id")]


_SETTINGS = _route("library", LibraryOfContext, "open_context_governor", {}).arguments

ROUTES = (
    *(_route("context", ContextGovernor, method, _SETTINGS) for method in _forwarded(RemoteGovernor)),
    *(_route("library", LibraryOfContext, method, {}) for method in _forwarded(RemoteLibrary)),
)
