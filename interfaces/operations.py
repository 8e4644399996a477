"""How an operation is declared: one method, marked with who may call it and which arguments name files.

The routes, the client, the async wrapper, the OpenAPI description and the reference tables are derived from
these declarations. After adding or changing one, run ``make generate``.
"""

import functools
import inspect
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from typing import Any, TypeVar, cast

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import shown

Method = TypeVar("Method", bound=Callable[..., Any])

_MODEL_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


class Access(Flag):
    """What a caller may do besides the ordinary reads and writes of a namespace."""

    NONE = 0
    FILES = auto()
    """Name files on this machine. Callers on the socket may, and callers on the port may not."""
    ERASE = auto()
    """Erase records for good. ``libctx serve --allow-erase`` grants it."""
    ADMINISTER = auto()
    """Act on other namespaces, teams and the whole file. No server grants it."""
    OWNER = FILES | ERASE | ADMINISTER
    """Everything. It is the access of a program that opens the file itself."""

    def require(self, needs: "Access", name: str) -> None:
        """Refuse the operation or argument called ``name``, unless this access includes ``needs``."""
        if needs in self:
            return
        if needs is Access.ERASE:
            raise InvalidInput(
                f"{name} is switched off for remote callers. "
                "The owner can allow it with `libctx serve --allow-erase`."
            )
        raise InvalidInput(f"{name} is not for remote callers. The owner can use the command line.")


class FileArgument(Enum):
    """How an argument names files. Each value says why a caller without ``Access.FILES`` is refused."""

    PATH = "the port opens no files. Use the socket, or the command line."
    # Even when nothing is opened, following a path's links would tell where they lead.
    PATHS = "the port looks at no files. Pass the ids of their records."
    CHECKS = "checks read files, and the port opens none. Use the socket, or the command line."
    NAME_OR_PATH = "on the port, name a hub model or an encoding, not a path."

    def names_a_file(self, value: object) -> bool:
        match self:
            case FileArgument.CHECKS:
                return bool(value)
            case FileArgument.NAME_OR_PATH if isinstance(value, str):
                return not _MODEL_NAME.fullmatch(value) or value.endswith(".json") or os.path.lexists(value)
            case FileArgument.NAME_OR_PATH:
                return isinstance(value, os.PathLike)
            case _:
                return value is not None


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    signature: inspect.Signature
    """Without ``self``."""
    needs: Access
    options: Mapping[str, Access]
    files: Mapping[str, FileArgument]
    is_property: bool = False

    @property
    def is_served(self) -> bool:
        """Whether it has a route, and a method in the client."""
        return Access.ADMINISTER not in self.needs

    def check_access(self, access: Access, arguments: Mapping[str, object]) -> None:
        if Access.FILES not in access:
            for name, kind in self.files.items():
                if kind.names_a_file(value := arguments.get(name)):
                    raise InvalidInput(f"{name} is {shown(value)}; {kind.value}")
        access.require(self.needs, self.name)
        for name, needs in self.options.items():
            if arguments.get(name):  # The method refuses an empty value of the wrong type.
                access.require(needs, name)


def operation(
    needs: Access = Access.NONE,
    *,
    options: Mapping[str, Access] | None = None,
    files: Mapping[str, FileArgument] | None = None,
) -> Callable[[Method], Method]:
    """Declare a method to be an operation. Each call is checked against its object's ``access``.

    Every call ``needs`` that much access. ``options`` gives what an argument needs when it is set. ``files``
    lists the arguments that name files on this machine.
    """

    def declare(method: Method) -> Method:
        signature = inspect.signature(method)
        signature = signature.replace(parameters=list(signature.parameters.values())[1:])
        description = inspect.getdoc(method) or ""
        declared = Operation(method.__name__, description, signature, needs, options or {}, files or {})
        _check_declaration(declared)

        @functools.wraps(method)
        def checked(self: Any, /, *args: object, **kwargs: object) -> object:
            if self.access is not Access.OWNER:
                declared.check_access(self.access, signature.bind(*args, **kwargs).arguments)
            return method(self, *args, **kwargs)

        result = checked if needs or options or files else method
        vars(result)["operation"] = declared
        return cast(Method, result)

    return declare


def operations_of(cls: type) -> list[Operation]:
    """The operations that a class declares, in the order of its source."""
    return [
        replace(function.operation, is_property=isinstance(member, property))
        for member in vars(cls).values()
        if hasattr(function := getattr(member, "fget", member), "operation")
    ]


def _check_declaration(declared: Operation) -> None:
    """A misspelt or forgotten argument would go unchecked, so it stops the import."""
    parameters = declared.signature.parameters
    if unknown := {*declared.options, *declared.files} - parameters.keys():
        raise TypeError(f"{declared.name} has no argument {min(unknown)}. Correct its @operation.")
    for name, parameter in parameters.items():
        if "PathLike" in str(parameter.annotation) and name not in declared.files:
            raise TypeError(f"{declared.name} takes a path as {name}. List it in the files of @operation.")
