"""How each host is pointed at the proxy. A host is known by its command's name."""

from pathlib import Path

from library_of_context.interfaces.launcher.hosts import claude_code, codex, scripts, variables
from library_of_context.interfaces.launcher.launch import Launch

_HOSTS = {
    "claude": claude_code.configure,
    "codex": codex.configure,
    "opencode": scripts.configure_opencode,
    "pi": scripts.configure_pi,
    "aider": variables.configure_aider,
}


def configure(launch: Launch) -> None:
    _HOSTS.get(Path(launch.command[0]).stem, variables.configure)(launch)
