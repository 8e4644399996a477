"""opencode and pi. Each has many providers and logins, so a script inside it redirects its model calls."""

import json
from pathlib import Path

from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.launcher.hosts import config
from library_of_context.interfaces.launcher.launch import CHECK_PATH, MCP_SERVER, Launch

_SCRIPTS = Path(__file__).parent
_OPENCODE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_PI_COMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")


def configure_opencode(launch: Launch) -> None:
    is_pure = launch.has_flag("--pure") or config.is_on(launch.environment.get("OPENCODE_PURE"))
    if is_pure or launch.values("--attach") or launch.command[1:2] == ["attach"]:
        raise InvalidInput(
            "opencode would go around the proxy with --pure, OPENCODE_PURE or attach. Start it without them."
        )
    given = config.parsed(launch.environment.get(_OPENCODE_CONFIG, ""), json.loads, _OPENCODE_CONFIG)
    server = {"type": "remote", "url": launch.tools_url(), "oauth": False}
    ours = {
        "plugin": [*given.get("plugin", ()), (_SCRIPTS / "opencode.mjs").as_uri()],
        "mcp": config.table(given, "mcp") | {MCP_SERVER: server},
    }
    launch.environment[_OPENCODE_CONFIG] = json.dumps(given | ours)
    _give_urls(launch)


def configure_pi(launch: Launch) -> None:
    if launch.command[1:2] and launch.command[1] in _PI_COMMANDS:
        return  # These call no model, and take no extension.
    launch.command[1:1] = ["--extension", str(_SCRIPTS / "pi.mjs")]
    _give_urls(launch)


def _give_urls(launch: Launch) -> None:
    """They hold the secret, so they are not in the script, which a host may copy to a shared cache."""
    launch.origins = None
    urls = {"proxy": launch.address, "check": launch.address + CHECK_PATH, "tools": launch.tools_url()}
    if launch.upstream:
        urls |= {"openai": launch.openai_url(None, ""), "anthropic": launch.anthropic_url(None, "")}
    launch.environment["LIBRARY_OF_CONTEXT_RUN"] = json.dumps(urls)
