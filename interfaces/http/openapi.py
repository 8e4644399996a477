"""The OpenAPI description of the routes. Pydantic turns the operations' types into JSON Schemas."""

from importlib.metadata import version
from typing import Any, TypeAlias

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from library_of_context.interfaces.http import wire
from library_of_context.interfaces.http.routes import ROUTES, Route

Schema: TypeAlias = dict[str, Any]


class _Schemas(GenerateJsonSchema):
    def field_is_required(self, *_: Any, **__: Any) -> bool:
        return True  # A result has all its fields, even those with a default.

    def field_title_should_be_set(self, *_: Any, **__: Any) -> bool:
        return False


def describe() -> Schema:
    types = [
        kind for route in ROUTES for kind in (route.returns, *(f.annotation for f in route.fields.values()))
    ]
    by_key, definitions = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in dict.fromkeys(types)],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Schemas,
    )
    schemas = {kind: schema for (kind, _), schema in by_key.items()}
    paths = {route.path: {"post": _operation(route, schemas)} for route in ROUTES}
    health = _json("The governor is serving.", _object({"status": {"const": "ok"}}, ["status"]))
    error = {"error": {"enum": [cls.__name__ for cls in wire.STATUSES]}, "message": {"type": "string"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Library of Context", "version": version("library-of-context")},
        "security": [{}, {"token": []}],
        "paths": {**paths, "/health": {"get": {"operationId": "health", "responses": {"200": health}}}},
        "components": {
            "schemas": definitions["$defs"],
            "responses": {"Error": _json("What is wrong, and the way out.", _object(error, list(error)))},
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "Needed on the port only."}
            },
        },
    }


def _operation(route: Route, schemas: dict[Any, Schema]) -> Schema:
    properties = {
        name: schemas[field.annotation] | ({} if field.default is field.empty else {"default": field.default})
        for name, field in route.fields.items()
    }
    body = _object(properties, route.required) | {"additionalProperties": False}
    return {
        "operationId": route.path[1:].replace("/", "_"),
        "description": route.description,
        "requestBody": _json("Fields have their Python names.", body) | {"required": bool(route.required)},
        "responses": {
            "200": _json("The method's result.", schemas[route.returns]),
            "default": {"$ref": "#/components/responses/Error"},
        },
    }


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
