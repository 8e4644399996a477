"""Edits a host's JSON or TOML file. The file is replaced in one step, and keeps its mode and its links."""

import json
import os
import re
import stat
import tomllib
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from library_of_context.core import files
from library_of_context.core.errors import Conflict, InvalidInput, StorageError

_BYTE_ORDER_MARK = "\ufeff"


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))
        self._is_toml = path.suffix == ".toml"
        self._original = self._read()
        try:
            self._text = (self._original or b"").decode()
            self.document = self._parse(self._text.removeprefix(_BYTE_ORDER_MARK))
        except (ValueError, TOMLKitError, RecursionError) as error:
            # The parser's own message may quote a secret.
            line = getattr(error, "lineno", None) or getattr(error, "line", None)
            raise InvalidInput(
                f"{path} is not {'TOML' if self._is_toml else 'a JSON object with distinct keys'}"
                f"{f' (line {line})' if line else ''}. Nothing was changed; fix it first."
            ) from None

    def check_savable(self) -> None:
        if self._original is not None and not os.access(self._target, os.W_OK):
            raise StorageError(f"{self.path} is read-only. Nothing was changed; make it writable first.")
        if self._is_toml and not self._reads_back():
            raise InvalidInput(
                f"{self.path} cannot be edited without changing other settings, so nothing was changed. "
                "Give each of its MCP servers a [mcp_servers.NAME] heading."
            )

    def save(self) -> None:
        # A lone surrogate can only be inside a JSON string, where this spells it as JSON does.
        data = (_BYTE_ORDER_MARK * self._text.startswith(_BYTE_ORDER_MARK) + self._render()).encode(
            errors="backslashreplace"
        )
        try:
            self._target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            mode = 0o600 if self._original is None else stat.S_IMODE(self._target.stat().st_mode)
            with files.atomic_write(self._target, mode=mode) as file:
                file.write(data)
                files.sync(file)  # This is slow, so it comes before the last look at the file.
                if self._read() != self._original:
                    raise Conflict(
                        f"{self.path} was changed meanwhile, and is left as it is. Run this again."
                    )
        except OSError as error:
            raise StorageError(
                f"{self.path} cannot be written: {error.strerror}. Check its folder."
            ) from error

    def _read(self) -> bytes | None:
        try:
            return self._target.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StorageError(f"{self.path} cannot be read: {error.strerror}. Check that file.") from error

    def _parse(self, text: str) -> MutableMapping[str, Any]:
        if self._is_toml:
            return tomlkit.parse(text)
        document = json.loads(text, object_pairs_hook=_distinct) if text.strip() else {}
        if not isinstance(document, dict):
            raise ValueError
        return document

    def _reads_back(self) -> bool:
        """A heading that is added among dotted keys would take in the settings that follow it."""
        try:
            return tomllib.loads(self._render()) == self.document
        except tomllib.TOMLDecodeError:
            return False

    def _render(self) -> str:
        if self._is_toml:
            return tomlkit.dumps(self.document)
        indented = re.search(r"\n([ \t]+)\S", self._text)
        text = json.dumps(self.document, indent=indented[1] if indented else 2, ensure_ascii=False)
        text += "\n" * (not self._text or self._text.endswith("\n"))
        return text.replace("\n", "\r\n") if "\r\n" in self._text else text


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated key, because saving the file would drop one of its values."""
    if len(table := dict(pairs)) != len(pairs):
        raise ValueError
    return table
