"""How results and errors travel as JSON. Both ends use this, so it imports only ``core``."""

import dataclasses
import functools
import json
from datetime import datetime
from http import HTTPStatus
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from library_of_context.core import errors

STATUSES: dict[type[errors.LibraryError], HTTPStatus] = {
    errors.InvalidInput: HTTPStatus.BAD_REQUEST,
    errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.Conflict: HTTPStatus.CONFLICT,
    errors.BudgetTooSmall: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.StorageError: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.Unavailable: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.LibraryError: HTTPStatus.BAD_REQUEST,
}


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
        fields = field_types(exact)
        return exact(**{name: decode(fields[name], item) for name, item in value.items() if name in fields})
    return value


@functools.cache
def field_types(cls: Any) -> dict[str, Any]:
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
