"""Reads arguments as hosts really send them: a list as JSON text, a number as a string, "" for none.

A value that cannot be read as its schema's type is passed on unchanged, and the library's error names it.
"""

import json
from collections.abc import Mapping
from typing import Any


def given(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that have a value, each as the type that the object's ``schema`` gives it.

    Models in strict mode must write every argument, so they write null or "" for those they do not mean.
    """
    properties, required = schema["properties"], schema.get("required", ())
    values = {name: _typed(value, properties.get(name, {})) for name, value in arguments.items()}
    return {
        name: value
        for name, value in values.items()
        if value is not None and (value != "" or name in required)
    }


def _typed(value: Any, schema: Mapping[str, Any]) -> Any:
    types = {each.get("type") for each in schema.get("anyOf", [schema])}
    if isinstance(value, str) and not types & {"string", None}:
        value = _parsed(value.strip())
    if "integer" in types and isinstance(value, float) and value.is_integer():
        return int(value)
    if schema.get("type") == "array":
        # One item may come without its list. A comma or a bracket suggests a list that is badly written.
        if isinstance(value, dict) or (isinstance(value, str) and not set(value) & set(",[")):
            value = [value]
        if isinstance(value, list):
            return [_typed(item, schema["items"]) for item in value if item not in (None, "")]
    return given(value, schema) if isinstance(value, dict) and "properties" in schema else value


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError):
        return text
