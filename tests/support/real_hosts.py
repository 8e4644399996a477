"""Real coding agents, at pinned versions. As a program, this installs them in a cache folder.

They run only as these copies, with an empty home and environment, a dummy key and no network but loopback.
"""

import ctypes
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.commands import LIBCTX
from support.processes import lacking

CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "library-of-context-hosts").expanduser()
IN_CI = ("claude", "codex")
HOSTS = {
    "claude": ("@anthropic-ai/claude-code@2.1.358", "node_modules/@anthropic-ai/claude-code-linux-*/claude"),
    "codex": ("@openai/codex@0.177.3", "node_modules/@openai/codex-linux-*/vendor/*/bin/codex"),
    "opencode": ("opencode-ai@1.19.5", "node_modules/opencode-linux-*/bin/opencode"),
    "pi": ("@earendil-works/pi-coding-agent@1.11.0", "node_modules/.bin/pi"),
    "aider": ("aider-chat==0.86.2", "bin/aider"),
}
"""Each host's package, and where it puts its program."""

_NEW_NETWORK = 0x40000000
_QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_AUTOUPDATER DISABLE_ERROR_REPORTING DISABLE_TELEMETRY "
    "HF_HUB_OFFLINE OPENCODE_DISABLE_AUTOUPDATE OPENCODE_DISABLE_MODELS_FETCH "
    "ORT_DISABLE_TELEMETRY PI_OFFLINE"
).split()


def program(host: str) -> Path:
    if not (found := _installed(host)):
        lacking(f"This test needs a copy of {host}: `make {'hosts' if host in IN_CI else 'morehosts'}`.")
    return found


@contextmanager
def only_loopback() -> Iterator[None]:
    """Moves this thread, and the threads and processes that it starts, to a network of their own."""
    if sys.platform != "linux" or not (ip := shutil.which("ip", path="/usr/sbin:/usr/bin:/sbin:/bin")):
        lacking("This test needs Linux and ip: `apt install iproute2`.")
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(_NEW_NETWORK):
            lacking("This test cuts off the network, which needs root.")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(before.fileno(), _NEW_NETWORK) == 0


@dataclass(frozen=True)
class Machine:
    """A new user's home, and a project in it."""

    home: Path

    @property
    def project(self) -> Path:
        return self.home / "shop"

    def write(self, name: str, text: str) -> Path:
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def libctx(self, *words: object, **variables: str) -> subprocess.CompletedProcess[str]:
        return self.run(*LIBCTX, *words, **variables)

    def run(self, *command: object, **variables: str) -> subprocess.CompletedProcess[str]:
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        for folder in (self.project / ".git", self.home / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        environment = dict.fromkeys(_QUIET, "1") | {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "PATH": f"{node}:/usr/bin:/bin",
            "npm_config_offline": "true",
            "LANG": "C.UTF-8",
            "HF_HOME": os.environ["HF_HOME"],
            "ANTHROPIC_API_KEY": "dummy",
            "OPENAI_API_KEY": "dummy",
        }
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.project,
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=400,
        )


def _folder(host: str) -> Path:
    return CACHE / HOSTS[host][0].rpartition("/")[2]


def _installed(host: str) -> Path | None:
    is_whole = (_folder(host) / "installed").exists()
    return min(_folder(host).glob(HOSTS[host][1]), default=None) if is_whole else None


def _install(host: str) -> None:
    package, folder = HOSTS[host][0], _folder(host)
    print(f"Installing {package} in {folder}")
    if "==" in package:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-compile", package], check=True)
    else:
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, package], check=True
        )
    (folder / "installed").touch()


if __name__ == "__main__":
    for each in HOSTS if sys.argv[1:] == ["all"] else IN_CI:
        if not _installed(each):
            _install(each)
