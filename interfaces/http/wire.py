"""How arguments, results and errors travel as JSON. Both ends use this, so it imports only ``core``."""

import dataclasses
import functools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from library_of_context.core import errors
from library_of_context.core.notes import Check
from library_of_context.core.times import check_time
from library_of_context.core.values import to_json_value

STATUSES: dict[type[errors.LibraryError], HTTPStatus] = {
    errors.InvalidInput: HTTPStatus.BAD_REQUEST,
    errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.Conflict: HTTPStatus.CONFLICT,
    errors.BudgetTooSmall: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.StorageError: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.Unavailable: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.LibraryError: HTTPStatus.BAD_REQUEST,
}


def path(prefix: str, method: str) -> str:
    return f"/{prefix}/{method.removesuffix('_')}"  # Only Python reserves the word import.


def encode_arguments(arguments: Mapping[str, object]) -> dict[str, Any]:
    return {name: to_json_value(_argument(value, name), name) for name, value in arguments.items()}


def _argument(value: object, name: str) -> object:
    match value:
        case datetime():
            return check_time(value, name).isoformat()  # The server's local time may not be ours.
        case os.PathLike():
            return str(Path(value).absolute())  # Nor its working directory.
        case list() | tuple() | Set() | Iterator():
            return [dataclasses.asdict(item) if isinstance(item, Check) else item for item in value]
        case _ if callable(value):
            raise errors.InvalidInput(
                f"{name} is a function, which cannot be sent to the governor. Pass a name."
            )
    return value


def absolute_path(value: object) -> object:
    """A value that is not a path is sent as it is, and the server refuses it."""
    if value and isinstance(value, str | os.PathLike):
        return str(Path(os.path.expanduser(value)).absolute())
    return value


def absolute_paths(values: object) -> object:
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | dict):
        return [absolute_path(value) for value in values]
    return values


def absolute_if_file(name: object) -> object:
    return os.path.abspath(name) if isinstance(name, str) and os.path.exists(name) else name


def dumps(value: object, indent: int | None = None) -> str:
    """JSON in ASCII. Its escapes carry lone surrogates, which UTF-8 cannot."""
    return json.dumps(value, default=_encode, indent=indent, allow_nan=False)


def _encode(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"{type(value).__name__} has no JSON form.")


def decode(annotation: Any, value: Any) -> Any:
    """The inverse of ``dumps`` for a value of the given type. Fields that a newer server adds are dropped."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if value is None:
        return None
    if origin in (Union, UnionType):
        choices = [choice for choice in arguments if choice is not NoneType]
        return decode(choices[0], value) if len(choices) == 1 else value
    if origin in (list, tuple):
        return origin(decode(arguments[0], item) for item in value)
    if origin is dict:
        return {key: decode(arguments[1], item) for key, item in value.items()}
    if annotation is datetime:
        return datetime.fromisoformat(value)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        exact = _subclass_of_kind(annotation, value.get("kind"))
        fields = _field_types(exact)
        return exact(**{name: decode(fields[name], item) for name, item in value.items() if name in fields})
    return value


@functools.cache
def _field_types(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def _subclass_of_kind(base: type, kind: str | None) -> Any:
    """What is declared a ``Record`` may be an ``Event``: a subclass is known by its default ``kind``."""
    subclasses: list[type] = base.__subclasses__()
    return next((cls for cls in subclasses if kind and getattr(cls, "kind", None) == kind), base)


def public_class(error: errors.LibraryError) -> type[errors.LibraryError]:
    return next(cls for cls in STATUSES if isinstance(error, cls))


def encode_error(error: errors.LibraryError) -> dict[str, str]:
    return {"error": public_class(error).__name__, "message": str(error)}


def decode_error(body: dict[str, str]) -> errors.LibraryError:
    classes = {cls.__name__: cls for cls in STATUSES}
    return classes.get(body["error"], errors.LibraryError)(body["message"])
