"""Calling a method on the other side. A module here forwards the library's wing of the same name."""

import os
from collections.abc import Iterator, Set
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from library_of_context.core.errors import InvalidInput
from library_of_context.core.times import check_time
from library_of_context.core.validation import check_seconds
from library_of_context.core.values import to_json_value
from library_of_context.interfaces.http import wire
from library_of_context.interfaces.http.transport import Transport

Result = TypeVar("Result")


class Remote:
    """An object on the other side, named by the fields that go with each of its calls."""

    _prefix: str

    def __init__(self, transport: Transport, scope: dict[str, Any]) -> None:
        self._transport = transport
        self._scope = scope

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The governor keeps nothing for a client, so it need not be told."""

    def flush(self, timeout: float = 60.0) -> bool:
        finite = check_seconds(timeout, "timeout")  # JSON has no infinity.
        return self._call("flush", bool, timeout=finite)

    def status(self) -> dict[str, Any]:
        return self._call("status", dict[str, Any])

    def _call(self, method: str, returns: type[Result], /, **arguments: object) -> Result:
        fields = sendable_fields(**arguments)
        answer = self._transport.post(f"/{self._prefix}/{method}", self._scope | fields)
        return cast(Result, wire.decode(returns, answer))


def sendable_fields(**fields: object) -> dict[str, Any]:
    return {name: _sendable(value, name) for name, value in fields.items()}


def _sendable(value: object, field: str) -> Any:
    match value:
        case datetime():
            return check_time(value, field).isoformat()  # The governor's local time may not be ours.
        case os.PathLike():
            return str(Path(value).absolute())  # Nor its working directory.
        case Set() | Iterator():
            value = list(value)
        case _ if callable(value):
            raise InvalidInput(f"{field} is a function, which cannot be sent to the governor. Pass a name.")
    return to_json_value(value, field)
