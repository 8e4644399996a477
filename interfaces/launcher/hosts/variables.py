"""Programs that take their base URLs from environment variables: the SDKs, LangChain, LiteLLM and aider."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dotenv
import yaml

from library_of_context.core import projects
from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.launcher.hosts import config
from library_of_context.interfaces.launcher.launch import Launch

_OPENAI = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_ANTHROPIC = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")
_OTHERS = {
    "AZURE_OPENAI_ENDPOINT": None,
    "AZURE_API_BASE": None,
    "DEEPSEEK_API_BASE": "https://api.deepseek.com/beta",
    "OPENROUTER_API_BASE": "https://openrouter.ai/api/v1",
}
"""Each variable's default upstream, if it has one."""


def configure(launch: Launch) -> None:
    # Our variables would hide the file's, and its key would go to the wrong provider. Yet to follow the
    # file would be as wrong for a program that does not read it.
    path = Path(dotenv.find_dotenv(usecwd=True) or ".env")
    in_file = _read_dotenv(path)
    for names in (_OPENAI, _ANTHROPIC, *((name,) for name in _OTHERS)):
        if (name := _first(names, in_file)) and not launch.upstream and not _first(names, launch.network):
            raise InvalidInput(
                f"{path} sets {name}, and the program may or may not read that file. "
                "Export the variable, or pass --upstream."
            )
    launch.environment |= _redirected(launch, launch.network)


def configure_aider(launch: Launch) -> None:
    """aider's files win over its environment, and its flags win over both."""
    folders = (Path.home(), projects.checkout_of(Path.cwd()), Path.cwd())
    saved: dict[str, Any] = {}
    usual = [f"{folder}/.aider.conf.yml" for folder in folders]
    for path in launch.values("-c", "--config")[-1:] or usual:
        saved |= config.read(Path(path), yaml.safe_load)
    named = launch.values("--env-file") or [saved.get("env-file") or ".env"]
    for path in (*(f"{folder}/.env" for folder in folders), named[-1]):
        launch.network |= _read_dotenv(Path(path))

    listed = saved.get("set-env") or []
    pairs = launch.values("--set-env") or ([listed] if isinstance(listed, str) else listed)
    kept = {name.strip(): value.strip() for name, _, value in (str(pair).partition("=") for pair in pairs)}
    launch.network |= kept
    bases = [saved.get("openai-api-base"), launch.network.get("AIDER_OPENAI_API_BASE")]
    for base in filter(None, [*bases, *launch.values("--openai-api-base")]):
        launch.network["OPENAI_API_BASE"] = str(base)

    ours = _redirected(launch, launch.network)
    # Any --set-env hides all of the file's.
    repeated = {} if launch.values("--set-env") else kept
    launch.append_flags(
        *(f"--set-env={name}={value}" for name, value in (repeated | ours).items()),
        f"--openai-api-base={ours['OPENAI_API_BASE']}",
    )


def _redirected(launch: Launch, variables: Mapping[str, str]) -> dict[str, str]:
    """A variable that is not set follows the one of its provider that is."""
    ours = {}
    for names, url_for in ((_OPENAI, launch.openai_url), (_ANTHROPIC, launch.anthropic_url)):
        for name in names:
            source = _first((name, *names), variables) or name
            ours[name] = url_for(variables.get(source), source)
    for name, default in _OTHERS.items():
        if upstream := variables.get(name) or default:
            ours[name] = launch.base_url(upstream, name)
    return ours


def _first(names: tuple[str, ...], variables: Mapping[str, str]) -> str | None:
    return next((name for name in names if variables.get(name)), None)


def _read_dotenv(path: Path) -> dict[str, str]:
    values = config.read(path, lambda text: dotenv.dotenv_values(stream=io.StringIO(text)))
    return {name: value for name, value in values.items() if value is not None}
