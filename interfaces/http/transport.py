"""The client's connections to the governor. A request that may have arrived is never sent again."""

import http.client
import json
import os
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

from library_of_context.core import limits
from library_of_context.core.errors import LibraryError, Unavailable
from library_of_context.core.json_text import BodyTooLarge
from library_of_context.core.process_forks import fork_safe_lock
from library_of_context.interfaces.http import wire
from library_of_context.interfaces.http.addresses import short_address, unix_socket

RESTART_SECONDS = 5.0
REDIAL_SECONDS = 0.05


class _Connection(http.client.HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = unix_socket()
        with short_address(self._path) as address:
            self.sock.connect(address)


class Transport:
    """Safe across threads and forks: each call has a connection to itself, which is then kept for reuse."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = fork_safe_lock()
        self._idle: list[_Connection] = []
        self._process = os.getpid()
        self._closed = False
        self._exchange("GET", "/health", None, patience_seconds=0)

    def post(self, route: str, fields: dict[str, Any]) -> Any:
        body = wire.dumps(fields).encode()
        if len(body) > limits.BODY_BYTES:
            raise BodyTooLarge
        return self._exchange("POST", route, body, patience_seconds=RESTART_SECONDS)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._drop_idle()

    def _exchange(self, method: str, route: str, body: bytes | None, patience_seconds: float) -> Any:
        connection = self._take()
        try:
            self._send(connection, method, route, body, time.monotonic() + patience_seconds)
            status, answer = self._receive(connection, route)
        except BaseException:
            connection.close()
            raise
        self._keep(connection)
        if status != HTTPStatus.OK:
            raise wire.decode_error(answer)
        return answer

    def _send(
        self, connection: _Connection, method: str, route: str, body: bytes | None, deadline: float
    ) -> None:
        # Writing to a unix socket fails at once if its other end is gone, and the governor acts only on a
        # whole body. So a request that fails here has done nothing, and can wait out a restart.
        while True:
            try:
                return connection.request(method, route, body, {"Content-Type": "application/json"})
            except OSError as error:
                connection.close()
                if time.monotonic() >= deadline:
                    raise Unavailable(
                        f"No governor answers at {self._path}: {error.strerror or error}. "
                        "Start one with `libctx serve`, or name its socket."
                    ) from error
            time.sleep(REDIAL_SECONDS)

    def _receive(self, connection: _Connection, route: str) -> tuple[int, Any]:
        try:
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise Unavailable(
                f"The governor at {self._path} gave no answer to {route}, which may have taken effect. "
                "A write with an event_id is safe to repeat."
            ) from error

    def _take(self) -> _Connection:
        with self._lock:
            if self._closed:
                raise LibraryError("This library is closed. Call connect() again.")
            if self._process != os.getpid():  # After a fork, these are the parent's connections.
                self._process = os.getpid()
                self._drop_idle()
            return self._idle.pop() if self._idle else _Connection(self._path)

    def _keep(self, connection: _Connection) -> None:
        with self._lock:
            self._idle.append(connection)
            if self._closed:
                self._drop_idle()

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()
