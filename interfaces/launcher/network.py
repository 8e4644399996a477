"""Reaches the upstream as the host would have: through the user's HTTP proxy, with their certificates."""

import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

import httpx2

from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.proxy.upstream import Upstream

_AUTHORITY_FILES = (
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
)
_CLIENT_CERTIFICATE = "CLAUDE_CODE_CLIENT_CERT"
NETWORK_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", *_AUTHORITY_FILES)


class Network:
    """One ``Upstream`` for each server."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables, self._tls = variables, _tls(variables)
        self._upstreams: dict[str, Upstream] = {}

    def upstream(self, origin: str) -> Upstream:
        if origin not in self._upstreams:
            self._upstreams[origin] = Upstream(origin, proxy=self._proxy_for(origin), tls=self._tls)
        return self._upstreams[origin]

    async def close(self) -> None:
        for upstream in self._upstreams.values():
            await upstream.close()

    def _proxy_for(self, origin: str) -> httpx2.Proxy | None:
        parts = urlsplit(origin)
        _, exempt = self._setting("no_proxy")
        name, url = self._setting(f"{parts.scheme}_proxy", "all_proxy")
        if not url or _is_exempt(parts, exempt.replace(",", " ").split()):
            return None
        url = url if "://" in url else f"http://{url}"
        try:
            if url.lower().startswith(("http://", "https://")):
                return httpx2.Proxy(url, ssl_context=self._tls if url.lower().startswith("https") else None)
        except httpx2.InvalidURL:
            pass
        raise InvalidInput(f"{name} has to be an http or https URL. Change it, or unset it.")

    def _setting(self, *names: str) -> tuple[str, str]:
        spellings = (spelling for name in names for spelling in (name, name.upper()))
        return next(
            ((name, self._variables[name]) for name in spellings if self._variables.get(name)), ("", "")
        )


def _is_exempt(server: SplitResult, no_proxy: list[str]) -> bool:
    """``no_proxy`` has names, which cover their subdomains, and addresses or ranges such as 10.0.0.0/8."""
    for entry in no_proxy:
        with suppress(ValueError):
            if entry == "*" or ip_address(server.hostname or "") in ip_network(entry, strict=False):
                return True
    names = {"no": ",".join(entry.removeprefix("*") for entry in no_proxy)}
    return bool(urllib.request.proxy_bypass_environment(server.netloc, names))  # type: ignore[attr-defined]


def _tls(variables: Mapping[str, str]) -> ssl.SSLContext:
    """Trusts the system's authorities, and those that any host's variables add."""
    context, name = httpx2.create_ssl_context(trust_env=False), ""
    try:
        for name in (name for name in _AUTHORITY_FILES if variables.get(name)):
            context.load_verify_locations(variables[name])
        if folder := variables.get(name := "SSL_CERT_DIR"):
            context.load_verify_locations(capath=folder)
        if certificate := variables.get(name := _CLIENT_CERTIFICATE):
            passphrase = variables.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "")
            context.load_cert_chain(certificate, variables.get("CLAUDE_CODE_CLIENT_KEY"), passphrase)
    except OSError as error:
        why = "it is not a PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InvalidInput(f"{name} names {variables[name]}: {why}. Change it, or unset it.") from None
    return context
