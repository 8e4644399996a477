"""opencode and pi. Each has many providers and logins, so a script inside it redirects its model calls."""

import json
from importlib import resources
from pathlib import Path

from library_of_context.interfaces.launcher.hosts import config
from library_of_context.interfaces.launcher.launch import MCP_SERVER, Launch

_OPENCODE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_PI_COMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")


def configure_opencode(launch: Launch) -> None:
    given = config.parsed(launch.environment.get(_OPENCODE_CONFIG, ""), json.loads, _OPENCODE_CONFIG)
    script = _write_script(launch, "export const Libctx = async () => ({});")
    server = {"type": "remote", "url": launch.tools_url(), "oauth": False}
    ours = {
        "plugin": [*given.get("plugin", ()), script.as_uri()],
        "mcp": config.table(given, "mcp") | {MCP_SERVER: server},
    }
    launch.environment[_OPENCODE_CONFIG] = json.dumps(given | ours)


def configure_pi(launch: Launch) -> None:
    if launch.command[1:2] and launch.command[1] in _PI_COMMANDS:
        return  # These call no model, and take no extension.
    server = json.dumps({"url": launch.tools_url(), "exposure": "direct"})
    script = _write_script(
        launch, f'export default (pi) => pi.registerMcpServer?.("{MCP_SERVER}", {server});'
    )
    launch.command[1:1] = ["--extension", str(script)]


def _write_script(launch: Launch, export: str) -> Path:
    launch.origins = None
    settings = {"proxy": launch.address}
    if launch.upstream:
        settings |= {"openai": launch.openai_url(None, ""), "anthropic": launch.anthropic_url(None, "")}
    code = resources.files(__package__).joinpath("redirect.js").read_text()
    (path := launch.folder / "libctx.js").write_text(f"{code}\nredirect({json.dumps(settings)});\n{export}\n")
    return path
