"""Our entries in a host's configuration. Nothing else there is changed, and nothing else is shown."""

import shlex
import sys
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from library_of_context.core.errors import Conflict, InvalidInput
from library_of_context.interfaces.hooks.config_files import ConfigFile
from library_of_context.interfaces.hooks.installed import MODULE, PACKAGE, hooks_path, is_ours, moved
from library_of_context.interfaces.hooks.payloads import SERVER_NAME
from library_of_context.interfaces.hooks.process import DEADLINE_SECONDS

Table: TypeAlias = MutableMapping[str, Any]

_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")


@dataclass(frozen=True)
class Change:
    file: ConfigFile
    before: dict[str, Any]
    after: dict[str, Any]
    """Our own entries only."""


@dataclass(frozen=True)
class Host:
    name: str
    hooks_path: Path
    servers_path: Path
    servers_key: str
    events: tuple[str, ...]

    @classmethod
    def named(cls, name: str, project: Path | None) -> "Host":
        hooks = hooks_path(name, project)
        if name == "codex":
            return cls(name, hooks, hooks.with_name("config.toml"), "mcp_servers", _EVENTS)
        servers = (
            project / ".mcp.json" if project else (moved("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        )
        return cls(name, hooks, servers, "mcpServers", (*_EVENTS, "PostToolUseFailure"))

    def installing(self, database: Path, socket: Path | None) -> list[Change]:
        """Every path is absolute, since a host has neither our ``PATH`` nor our environment."""
        words = [sys.executable, *MODULE, "hook", "--host", self.name, "--db", str(database)]
        command = shlex.join([*words, *(("--socket", str(socket)) if socket else ())])
        handler = {"type": "command", "command": command, "timeout": 2 * DEADLINE_SECONDS}
        server = {"command": sys.executable, "args": [*MODULE, "mcp", "--project", "--db", str(database)]}
        return self._changes(dict.fromkeys(self.events, handler), server)

    def uninstalling(self) -> list[Change]:
        return self._changes({}, None)

    def _changes(self, handlers: dict[str, Any], server: dict[str, Any] | None) -> list[Change]:
        """Both files are read and checked before either is written."""
        return [
            _change(self.hooks_path, "hooks", _our_hooks, lambda hooks: _set_hooks(hooks, handlers)),
            _change(
                self.servers_path, self.servers_key, _our_server, lambda table: _set_server(table, server)
            ),
        ]


def _change(
    path: Path, key: str, ours: Callable[[Table], dict[str, Any]], edit: Callable[[Table], None]
) -> Change:
    file = ConfigFile(path)
    table = file.document.get(key, {})
    try:
        before = ours(table)
        edit(table)
    except (AttributeError, TypeError):
        raise InvalidInput(f"{key} in {path} is not laid out as the host documents. Fix it first.") from None
    after = ours(table)
    if before and not table:
        del file.document[key]
    elif table and key not in file.document:
        file.document[key] = table
    return Change(file, {key: before} if before else {}, {key: after} if after else {})


def _our_hooks(hooks: Table) -> dict[str, Any]:
    if not all(isinstance(groups, list) for groups in hooks.values()):
        raise TypeError
    found = {
        event: [each for group in groups for each in group.get("hooks", ()) if is_ours(each)]
        for event, groups in hooks.items()
    }
    return {event: handlers for event, handlers in found.items() if handlers}


def _set_hooks(hooks: Table, handlers: dict[str, Any]) -> None:
    """A hook that is already correct stays where it is, with any matcher that the user gave it."""
    present = _our_hooks(hooks)
    for event in present | handlers:
        wanted = [handlers[event]] if event in handlers else []
        if present.get(event) == wanted:
            continue
        groups = []
        for group in hooks.get(event, []):
            others = [each for each in group.get("hooks", ()) if not is_ours(each)]
            if len(others) == len(group.get("hooks", ())):
                groups.append(group)
            elif others:
                groups.append(group | {"hooks": others})
        hooks[event] = [*groups, {"hooks": wanted}] if wanted else groups
        if not hooks[event]:
            del hooks[event]


def _our_server(servers: Table) -> dict[str, Any]:
    """Our server's entry, without what the user added to it. An environment may hold a secret."""
    server = servers.get(SERVER_NAME, {})
    if PACKAGE not in server.get("args", ()):
        return {}
    return {SERVER_NAME: {"command": server.get("command"), "args": list(server["args"])}}


def _set_server(servers: Table, server: dict[str, Any] | None) -> None:
    if _our_server(servers):
        if server:
            servers[SERVER_NAME].update(server)
        else:
            del servers[SERVER_NAME]
    elif server:
        if SERVER_NAME in servers:
            raise Conflict(f"The host has another MCP server named {SERVER_NAME}. Rename or remove it first.")
        servers[SERVER_NAME] = server
