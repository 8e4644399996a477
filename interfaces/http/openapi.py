"""The socket's OpenAPI description, derived from the routes. Running this module prints it."""

import inspect
from collections import abc
from dataclasses import is_dataclass
from datetime import datetime
from importlib.metadata import version
from os import PathLike
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

from library_of_context.interfaces.http import wire
from library_of_context.interfaces.http.routes import ROUTES, Route

Schema: TypeAlias = dict[str, Any]

_SCALARS: dict[object, Schema] = {
    Any: {},
    object: {},
    None: {"type": "null"},
    NoneType: {"type": "null"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    str: {"type": "string"},
    datetime: {"type": "string", "format": "date-time"},
}
_PYTHON_ONLY = (abc.Callable, PathLike)


def describe() -> Schema:
    schemas: dict[str, Schema] = {}
    paths = {route.path: {"post": _operation(route, schemas)} for route in ROUTES}
    health = _json("The governor is serving.", _object({"status": {"const": "ok"}}, ["status"]))
    error = {"error": {"enum": [cls.__name__ for cls in wire.STATUSES]}, "message": _SCALARS[str]}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Library of Context", "version": version("library-of-context")},
        "security": [{}, {"token": []}],
        "paths": {**paths, "/health": {"get": {"operationId": "health", "responses": {"200": health}}}},
        "components": {
            "schemas": schemas,
            "responses": {"Error": _json("What is wrong, and the way out.", _object(error, list(error)))},
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "Needed on the port only."}
            },
        },
    }


def _operation(route: Route, schemas: dict[str, Schema]) -> Schema:
    properties = {}
    for name, field in route.fields.items():
        default = {} if field.default is field.empty else {"default": field.default}
        properties[name] = _schema(field.annotation, schemas) | default
    body = _object(properties, route.required) | {"additionalProperties": False}
    return {
        "operationId": route.path[1:].replace("/", "_"),
        "description": route.description,
        "requestBody": _json("Fields have their Python names.", body) | {"required": bool(route.required)},
        "responses": {
            "200": _json("The method's result.", _schema(route.returns, schemas)),
            "default": {"$ref": "#/components/responses/Error"},
        },
    }


def _schema(annotation: Any, schemas: dict[str, Schema]) -> Schema:
    """The type's JSON Schema. A dataclass is added to ``schemas`` and referred to."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        choices = [choice for choice in arguments if (get_origin(choice) or choice) not in _PYTHON_ONLY]
        return {"anyOf": [_schema(choice, schemas) for choice in choices]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (dict, abc.Mapping):
        return {"type": "object", "additionalProperties": _schema(arguments[1], schemas)}
    if origin in (list, tuple, abc.Sequence, abc.Iterable, abc.Collection):
        return {"type": "array", "items": _schema(arguments[0], schemas)}
    if isinstance(annotation, type) and is_dataclass(annotation):
        name = annotation.__name__
        if name not in schemas:
            schemas[name] = {"description": inspect.getdoc(annotation)}
            fields = {field: _schema(kind, schemas) for field, kind in wire.field_types(annotation).items()}
            schemas[name] |= _object(fields, list(fields))
        return {"$ref": f"#/components/schemas/{name}"}
    return _SCALARS[annotation]


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


if __name__ == "__main__":
    print(wire.dumps(describe(), indent=1))
