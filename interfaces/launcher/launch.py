"""The command and environment that start an agent. Each module in ``hosts`` fills them in for its host."""

import json
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from library_of_context.core.errors import InvalidInput

ANTHROPIC_URL = "https://api.anthropic.com"
OPENAI_URL = "https://api.openai.com/v1"
MCP_SERVER = "libctx"
LOOPBACK = "127.0.0.1"
TOOLS_PATH = "/mcp"
CHECK_PATH = "/check"
SECRET_HEADER = "x-library-secret"
"""Takes the place of the secret in the URL, for a host that gets its URL in a flag."""


@dataclass
class Launch:
    command: list[str]
    environment: dict[str, str]
    upstream: str | None
    """The user's ``--upstream``, which replaces the one that the host would have used."""
    port: int
    folder: Path
    """For files that the host must read. Only the owner can open it, and it is deleted at the end."""
    secret: str = field(default_factory=lambda: secrets.token_hex(24))
    """It is never put on a command line, which other users can list."""
    borrowed_headers: dict[str, str] = field(default_factory=dict)
    """A host's own headers that carry the secret, each with the value that the upstream must get instead."""
    origins: set[str] | None = field(default_factory=set)
    """The servers that the proxy may contact. ``None`` lets the host name any."""
    reroute: Callable[[str, Mapping[str, str]], str] = lambda url, _headers: url
    """The URL that a request really goes to, for a host whose upstream depends on its login."""
    network: dict[str, str] = field(init=False)
    """The variables that say how the host would have reached its upstream: its proxy and certificates."""
    has_tools: bool = False

    def __post_init__(self) -> None:
        self.network = dict(self.environment)
        self.environment |= without_proxy_for_loopback(self.environment)

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/{self.secret}"

    def base_url(self, upstream: str, source: str) -> str:
        """The URL that the host gets in place of ``upstream``. ``source`` names its setting, for errors.

        It ends as the upstream does, because hosts tell Azure and other gateways by their URLs.
        """
        origin = check_url(upstream, source)
        if self.origins is not None:
            self.origins.add(origin)
        return f"{self.address}/{origin.replace('://', '/')}{upstream.strip()[len(origin) :]}".rstrip("/")

    def anthropic_url(self, configured: str | None, source: str) -> str:
        """Anthropic's clients add ``/v1`` to their base URL."""
        if self.upstream:
            return self.base_url(self.upstream.rstrip("/").removesuffix("/v1"), "--upstream")
        return self.base_url(configured or ANTHROPIC_URL, source)

    def openai_url(self, configured: str | None, source: str) -> str:
        """OpenAI's clients expect the API's version in their base URL."""
        if not self.upstream:
            return self.base_url(configured or OPENAI_URL, source)
        parts = urlsplit(self.upstream).path.split("/")
        has_version = "backend-api" in parts or any(re.match(r"v\d", part) for part in parts)
        return self.base_url(self.upstream.rstrip("/") + ("" if has_version else "/v1"), "--upstream")

    def tools_url(self) -> str:
        """The MCP server with the paging tools. It is started only for a host that asks for this."""
        self.has_tools = True
        return f"{self.address}{TOOLS_PATH}"

    def write_json(self, name: str, value: object) -> Path:
        (path := self.folder / name).write_text(json.dumps(value))
        return path

    def values(self, *flags: str) -> list[str]:
        """What the command gives these flags, as ``--flag VALUE``, ``--flag=VALUE`` or ``-fVALUE``."""
        return [value for _, _, value in self._find(flags)]

    def has_flag(self, *flags: str) -> bool:
        return not set(flags).isdisjoint(self.command[1 : self._end_of_flags()])

    def remove_flags(self, *flags: str) -> None:
        for start, stop, _ in reversed(self._find(flags)):
            del self.command[start:stop]

    def append_flags(self, *words: str) -> None:
        """Puts them after the user's own flags, so that they win."""
        end = self._end_of_flags()
        self.command[end:end] = words

    def _end_of_flags(self) -> int:
        return [*self.command, "--"].index("--", 1)

    def _find(self, flags: tuple[str, ...]) -> list[tuple[int, int, str]]:
        found, end = [], self._end_of_flags()
        for n, word in enumerate(self.command[1:end], 1):
            if word in flags and n + 1 < end:
                found.append((n, n + 2, self.command[n + 1]))
            elif "=" in word and word.partition("=")[0] in flags:
                found.append((n, n + 1, word.partition("=")[2]))
            elif len(word) > 2 and word[:2] in flags:
                found.append((n, n + 1, word[2:]))
        return found


def check_url(url: str, source: str) -> str:
    """The URL's scheme and server. The error does not quote the URL, which may hold a key."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        pass
    raise InvalidInput(f"{source} has to be an http or https URL with no user name, such as {OPENAI_URL}.")


def without_proxy_for_loopback(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep a host from asking the user's HTTP proxy for our address."""
    listed = environment.get("no_proxy") or environment.get("NO_PROXY")
    value = listed if listed == "*" else ",".join(filter(None, [listed, LOOPBACK]))
    return {"no_proxy": value, "NO_PROXY": value}
