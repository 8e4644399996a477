"""Claude Code. The ``env`` of its settings wins over its environment, so ours goes in ``--settings``."""

import json
import sys
from pathlib import Path
from typing import Any

from library_of_context.core import projects
from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.launcher.hosts import config
from library_of_context.interfaces.launcher.launch import (
    ANTHROPIC_URL,
    MCP_SERVER,
    Launch,
    without_proxy_for_loopback,
)
from library_of_context.interfaces.launcher.network import NETWORK_VARIABLES

BASE_URL = "ANTHROPIC_BASE_URL"
MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")


def configure(launch: Launch) -> None:
    given = _given_settings(launch)
    launch.network |= _saved_variables(launch) | _variables(given) | _managed_variables()
    for name in (f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS):
        if config.is_on(launch.network.get(name)):
            raise InvalidInput(
                f"{name} is set, so Claude Code would go around the proxy. Unset it, and use Anthropic's "
                f"API or a gateway in {BASE_URL}."
            )
    url = launch.anthropic_url(launch.network.get(BASE_URL), BASE_URL)
    ours = {BASE_URL: url} | without_proxy_for_loopback(launch.network)
    if launch.origins == {ANTHROPIC_URL}:
        # With any other base URL, Claude Code would send every tool's definition in every request.
        ours["ENABLE_TOOL_SEARCH"] = launch.network.get("ENABLE_TOOL_SEARCH", "true")
    launch.environment |= ours

    permissions = config.table(given, "permissions")
    allowed = [*permissions.get("allow", ()), f"mcp__{MCP_SERVER}"]
    settings = given | {"env": _variables(given) | ours, "permissions": permissions | {"allow": allowed}}
    server = {"type": "http", "url": launch.tools_url(), "alwaysLoad": True}
    launch.remove_flags("--settings")
    launch.command[1:1] = [
        f"--mcp-config={launch.write_json('mcp.json', {'mcpServers': {MCP_SERVER: server}})}",
        f"--settings={launch.write_json('settings.json', settings)}",
    ]


def _given_settings(launch: Launch) -> dict[str, Any]:
    """The user's own ``--settings``. Claude Code reads only one, so ours has to include it."""
    if not (given := launch.values("--settings")):
        return {}
    if given[-1].lstrip().startswith("{"):
        return config.parsed(given[-1], json.loads, "--settings")
    if not Path(given[-1]).exists():
        raise InvalidInput(f"--settings names {given[-1]}, which does not exist. Check the path.")
    return config.read(Path(given[-1]), json.loads)


def _saved_variables(launch: Launch) -> dict[str, str]:
    """The ``env`` of the user's and the project's settings, merged as Claude Code merges them."""
    moved = launch.environment.get("CLAUDE_CONFIG_DIR")
    state = config.read(Path(moved or Path.home(), ".claude.json"), json.loads)
    user = Path(moved or Path.home() / ".claude", "settings.json")
    files = [
        ("user", user),
        ("project", Path.cwd() / ".claude/settings.json"),
        ("local", Path.cwd() / ".claude/settings.local.json"),
        ("local", projects.root_of(Path.cwd()) / ".claude/settings.local.json"),
    ]
    sources = ["user,project,local", *launch.values("--setting-sources")][-1]
    variables = _variables(state)
    for path in (path for source, path in files if source in sources):
        found = _variables(config.read(path, json.loads))
        routing = sorted(name for name in found if name.upper() in (BASE_URL, *NETWORK_VARIABLES))
        if routing and path != user and not _is_trusted(launch, state):
            # Claude Code asks first. Otherwise a cloned repository could collect the user's key.
            raise InvalidInput(
                f"{path} sets {routing[0]}, and Claude Code does not trust this folder yet. "
                "Run claude here once, and answer its question."
            )
        variables |= found
    return variables


def _is_trusted(launch: Launch, state: dict[str, Any]) -> bool:
    folders = (Path.cwd(), *Path.cwd().parents, projects.root_of(Path.cwd()))
    return launch.has_flag("-p", "--print") or any(
        config.table(state, "projects", str(folder)).get("hasTrustDialogAccepted") for folder in folders
    )


def _managed_variables() -> dict[str, str]:
    variables: dict[str, str] = {}
    for path in (
        MANAGED_FOLDER / "managed-settings.json",
        *sorted(MANAGED_FOLDER.glob("managed-settings.d/*.json")),
    ):
        variables |= _variables(config.read(path, json.loads))
        if BASE_URL in variables:
            raise InvalidInput(
                f"{path} sets {BASE_URL}, which no flag can change. Ask its administrator to leave it out."
            )
    return variables


def _variables(settings: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in config.table(settings, "env").items()}
