"""Codex. Its provider keeps its name and settings, so that ``codex resume`` lists the same sessions."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.launcher.hosts import config
from library_of_context.interfaces.launcher.launch import MCP_SERVER, OPENAI_URL, SECRET_HEADER, Launch

SUBSCRIPTION_URL = "https://chatgpt.com/backend-api/codex"
SECRET_VARIABLE = "LIBRARY_OF_CONTEXT_RUN_SECRET"
PROJECT_VARIABLE = "OPENAI_PROJECT"
SYSTEM_FILE = Path("/etc/codex/config.toml")


def configure(launch: Launch) -> None:
    home = Path(launch.environment.get("CODEX_HOME") or Path.home() / ".codex")
    layers = _layers(launch, home)

    def setting(*keys: str) -> Any:
        values = (config.table(layer, *keys[:-1]).get(keys[-1]) for layer in reversed(layers))
        return next((value for value in values if value is not None), None)

    name = str(setting("model_provider") or "openai")
    is_custom = any(config.table(layer, "model_providers", name) for layer in layers)
    runs_elsewhere = launch.has_flag("--oss", "--cloud") or launch.values("--remote")
    if runs_elsewhere or not (is_custom or name == "openai"):
        raise InvalidInput(
            "Codex cannot be pointed at the proxy with --oss, --cloud, --remote or a built-in provider other "
            "than openai. Give the provider a [model_providers.NAME] table with a base_url."
        )
    keys = ("openai_base_url",) if name == "openai" else ("model_providers", name, "base_url")
    key, configured = ".".join(keys), setting(*keys)
    if not configured and not launch.upstream:
        launch.reroute = by_login
        launch.base_url(SUBSCRIPTION_URL, key)  # This lets the proxy contact it.
    # Codex takes a base URL only in a flag or in its own files. It takes headers from its environment.
    launch.environment[SECRET_VARIABLE] = launch.secret
    server, header = f"mcp_servers.{MCP_SERVER}", f"env_http_headers.{SECRET_HEADER}"
    overrides = {
        f"{server}.url": launch.tools_url().replace(launch.secret, "-"),
        f"{server}.{header}": SECRET_VARIABLE,
        f"{server}.required": True,
        f"{server}.omit_tools_from": ["deferred", "code_mode"],
        f"{server}.default_tools_approval_mode": "approve",
    }
    if name == "openai":
        overrides |= _borrow_project_header(launch, home)
    else:
        overrides[f"model_providers.{name}.{header}"] = SECRET_VARIABLE
    url = launch.openai_url(configured and str(configured), key)
    overrides[key] = url.replace(launch.secret, "-")
    launch.append_flags(*(f"--config={key}={json.dumps(value)}" for key, value in overrides.items()))


def _borrow_project_header(launch: Launch, home: Path) -> dict[str, str]:
    """The built-in provider takes no new header, but it sends ``OPENAI_PROJECT`` in one of its own.

    That variable carries the secret. The upstream and the agent's commands get the user's own value.
    """
    if PROJECT_VARIABLE in config.read_dotenv(home / ".env"):
        raise InvalidInput(
            f"{home / '.env'} sets {PROJECT_VARIABLE}. Remove it there, and export it instead."
        )
    launch.borrowed_headers["openai-project"] = own = launch.environment.get(PROJECT_VARIABLE, "").strip()
    launch.environment[PROJECT_VARIABLE] = launch.secret
    return {f"shell_environment_policy.set.{PROJECT_VARIABLE}": own}


def by_login(url: str, headers: Mapping[str, str]) -> str:
    """A ChatGPT login has its own server. It may be in a keyring, so only a request shows it."""
    return url.replace(OPENAI_URL, SUBSCRIPTION_URL, 1) if "chatgpt-account-id" in headers else url


def _layers(launch: Launch, home: Path) -> list[dict[str, Any]]:
    """The configuration, weakest first. A project's own file cannot choose the provider."""
    paths = [] if launch.has_flag("--ignore-user-config") else [home / "config.toml"]
    paths += [home / f"{profile}.config.toml" for profile in launch.values("-p", "--profile")[-1:]]
    files = [config.read(path, tomllib.loads) for path in (SYSTEM_FILE, *paths)]
    return files + [_override(given) for given in launch.values("-c", "--config")]


def _override(given: str) -> dict[str, Any]:
    """A ``-c KEY=VALUE``. A value that is not TOML is text."""
    key, _, text = given.partition("=")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip().strip("\"'")
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return config.table(value)
