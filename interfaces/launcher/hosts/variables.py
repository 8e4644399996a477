"""Programs that take their base URLs from environment variables: the SDKs, LangChain, LiteLLM and aider."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dotenv
import yaml

from library_of_context.core import projects
from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.launcher.hosts import config
from library_of_context.interfaces.launcher.launch import Launch, without_proxy_for_loopback

_OPENAI = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_ANTHROPIC = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")
_OTHERS = {
    "AZURE_OPENAI_ENDPOINT": None,
    "AZURE_API_BASE": None,
    "DEEPSEEK_API_BASE": "https://api.deepseek.com/beta",
    "OPENROUTER_API_BASE": "https://openrouter.ai/api/v1",
}
"""Each variable's default upstream, if it has one."""
_AIDER_OTHERS = _OTHERS | {
    "GEMINI_API_BASE": "https://generativelanguage.googleapis.com/v1beta",
    "GROQ_API_BASE": "https://api.groq.com/openai/v1",
    "XAI_API_BASE": "https://api.x.ai/v1",
    "OLLAMA_API_BASE": "http://localhost:11434",
    "LM_STUDIO_API_BASE": "http://localhost:1234/v1",
}
"""As LiteLLM reads them. Other libraries expect another path in some of these."""


def configure(launch: Launch) -> None:
    # A program that loads ``.env`` keeps the variables that we set, so the file's key would go to the
    # default provider. But we cannot take the file's URL either, since the program may not load it.
    path = Path(dotenv.find_dotenv(usecwd=True) or ".env")
    in_file = config.read_dotenv(path)
    unsettled = () if launch.upstream else (_OPENAI, _ANTHROPIC)
    for names in (*unsettled, *((name,) for name in _OTHERS)):
        if (name := _first(names, in_file)) and not _first(names, launch.network):
            raise InvalidInput(
                f"{path} sets {name}, and libctx cannot tell whether the program reads that file. "
                f"Export the variable{', or pass --upstream' if names in unsettled else ''}."
            )
    launch.environment |= _redirected(launch, _OTHERS)


def configure_aider(launch: Launch) -> None:
    """aider's ``.env`` files win over its environment. It reads ``--env-file`` last, so ours goes there.

    Its ``set-env`` and ``openai-api-base`` options win over those files, so that file also sets both.
    """
    folders = (Path.home(), projects.checkout_of(Path.cwd()), Path.cwd())
    saved: dict[str, Any] = {}
    usual = [f"{folder}/.aider.conf.yml" for folder in folders]
    for path in launch.values("-c", "--config")[-1:] or usual:
        saved |= config.read(Path(path), yaml.safe_load)

    def option(name: str) -> list[str]:
        """From the flags, else from the variable, else from the configuration."""
        variable = f"AIDER_{name.upper().replace('-', '_')}"
        value: Any = launch.network.get(variable, "")
        if value.startswith("["):
            value = config.parsed(f"list: {value}", yaml.safe_load, variable)["list"]
        value = launch.values(f"--{name}") or value or saved.get(name) or []
        return list(map(str, value if isinstance(value, list) else [value]))

    own_file = config.read_dotenv(Path([".env", *option("env-file")][-1]))
    for folder in folders:
        launch.network |= config.read_dotenv(folder / ".env")
    launch.network |= own_file
    pairs = (pair.partition("=") for pair in option("set-env"))
    set_env = {name.strip(): value.strip() for name, _, value in pairs}
    bases = option("openai-api-base")
    launch.network |= set_env | ({"OPENAI_API_BASE": bases[-1]} if bases else {})

    ours = _redirected(launch, _AIDER_OTHERS) | without_proxy_for_loopback(launch.network)
    for model in (*option("model")[-1:], *option("weak-model")[-1:], *option("editor-model")[-1:]):
        provider, slash, _ = model.partition("/")
        if slash and f"{provider.removesuffix('_chat').upper()}_API_BASE" not in ours:
            raise InvalidInput(
                f"aider's calls to {provider} would go around the proxy. Put an OpenAI-compatible URL for it "
                "in OPENAI_API_BASE, and name the model as openai/MODEL."
            )
    variables = own_file | {
        "AIDER_SET_ENV": json.dumps([f"{name}={value}" for name, value in (set_env | ours).items()]),
        "AIDER_OPENAI_API_BASE": ours["OPENAI_API_BASE"],
    }
    lines = (f"{name}={json.dumps(value, ensure_ascii=False)}\n" for name, value in variables.items())
    (file := launch.folder / "aider.env").write_text("".join(lines), encoding="utf-8")
    launch.remove_flags("--env-file", "--set-env", "--openai-api-base")
    launch.append_flags(f"--env-file={file}")


def _redirected(launch: Launch, others: Mapping[str, str | None]) -> dict[str, str]:
    """Our URL for each variable. One that is not set takes the upstream of another for the same provider."""
    ours, variables = {}, launch.network
    for names, url_for in ((_OPENAI, launch.openai_url), (_ANTHROPIC, launch.anthropic_url)):
        for name in names:
            source = _first((name, *names), variables) or name
            ours[name] = url_for(variables.get(source), source)
    for name, default in others.items():
        if upstream := variables.get(name) or default:
            ours[name] = launch.base_url(upstream, name)
    return ours


def _first(names: tuple[str, ...], variables: Mapping[str, str]) -> str | None:
    return next((name for name in names if variables.get(name)), None)
