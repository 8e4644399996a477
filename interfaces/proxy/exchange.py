"""One exchange: turn the client's request into the provider's, and store the reply. These calls block."""

import gzip
import io
import json
import logging
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import zstandard

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput, LibraryError
from library_of_context.core.formats import FORMATS, media
from library_of_context.core.inputs import check_message_count
from library_of_context.core.json_text import BodyTooLarge, parse_object
from library_of_context.core.validation import shown
from library_of_context.core.values import Message, compact_json
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.transcript_sync import Exchange, sync
from library_of_context.interfaces.proxy.apis import Api, other_model_input
from library_of_context.text.tokens import count_up_to

THREAD_HEADER = "x-library-thread"

_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_BASE64_IMAGE = re.compile(r'(?<=")(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR.{7}RUJQ)[A-Za-z0-9+/=]+')
"""A PNG, JPEG, GIF or WebP file. Counted as text, one screenshot would fill the budget."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Governed:
    """A request that is ready for the provider."""

    data: bytes
    api: Api
    _body: Message
    exchange: Exchange

    @property
    def report(self) -> list[tuple[bytes, bytes]]:
        """Headers for the client."""
        exchange = self.exchange
        return [
            (b"x-library-tokens-received", b"%d" % exchange.transcript_tokens),
            (b"x-library-tokens-sent", b"%d" % exchange.request.token_count),
            (b"x-library-stored-in", exchange.governed.name.strip().encode()),
            *([(b"x-library-request", b"%d" % exchange.number)] if exchange.number else []),
        ]

    def claim(self) -> "Governed":
        """Settles which thread gets the reply. ``release`` must follow."""
        return replace(self, exchange=self.exchange.claim())

    def release(self) -> None:
        self.exchange.release()

    def commit(self, response: Message | bytes) -> None:
        """Store the reply. A failure is only logged, since the client's next transcript has the reply too."""
        try:
            whole = parse_object(response) if isinstance(response, bytes) else response
            if reply := self.api.reply(self._body, whole):
                self.exchange.commit(reply)
        except LibraryError as error:
            # Its message could quote the reply.
            log.warning(
                "A reply was not stored (%s).", type(error).__name__, extra={"action": "proxy_commit"}
            )


@dataclass(frozen=True)
class Governor:
    settings: GovernedThread
    shared: bool

    def govern(self, api: Api, headers: Mapping[str, str], data: bytearray) -> Governed:
        body = parse_object(decompressed(data, headers.get("content-encoding", "identity")))
        contents = api.read(body)
        check_message_count(contents.messages, "The transcript")
        exchange = sync(
            replace(self.settings, format=FORMATS[api.format]),
            contents.messages,
            name=_thread_name(headers),
            system_prompt=contents.system_prompt,
            tools=contents.definitions,
            shared=self.shared,
            caller=hash(tuple(headers.get(name) for name in _KEY_HEADERS)),
            side_requests=True,
        )
        governed = json.dumps(api.write(body, exchange.request), separators=(",", ":"))
        return Governed(governed.encode(), api, body, exchange)

    def check_other(self, path: str, headers: Mapping[str, str], data: bytearray) -> bool:
        """Whether this is a model call. In a format that we cannot shorten, it must fit as it is."""
        plain = decompressed(data, headers.get("content-encoding", "identity"))
        budget = self.settings.budget_tokens
        if not re.match(rb"(?:\xef\xbb\xbf)?\s*\{\s*\"", plain):
            return False
        try:
            parts = other_model_input(path, parse_object(plain))
        except InvalidInput:
            return False  # Not one JSON object, so it may be a file that is being uploaded.
        text = compact_json(parts)
        tokens = sum(map(media.anthropic_image_tokens, _BASE64_IMAGE.findall(text)))
        if tokens + count_up_to(self.settings.counter.count, _BASE64_IMAGE.sub("", text), budget) > budget:
            raise InvalidInput(
                f"The request to {shown(path)} is over the budget of {budget:,} tokens, and the proxy cannot "
                "shorten its format. Raise --budget, or use Chat Completions, Responses or "
                "Anthropic Messages."
            )
        return bool(parts)


def _thread_name(headers: Mapping[str, str]) -> str | None:
    if name := headers.get(THREAD_HEADER):
        return name.encode("latin-1").decode(errors="backslashreplace")
    if session := headers.get("x-claude-code-session-id"):
        agent = headers.get("x-claude-code-agent-id")
        return f"claude-code-proxy:{session}" + (f"/{agent}" if agent else "")
    if "session-id" in headers and (thread := headers.get("thread-id")):
        return f"codex-proxy:{thread}"  # Its subagents share the session, but not the thread.
    return None


def decompressed(data: bytearray, encoding: str) -> bytes | bytearray:
    most = limits.BODY_BYTES + 1
    try:
        match encoding.strip().lower():
            case "identity" | "":
                return data
            case "gzip":
                plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
            case "deflate":
                plain = zlib.decompressobj().decompress(data, most)
            case "zstd":
                plain = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(most)
            case _:
                raise InvalidInput(f"Content-Encoding is {shown(encoding)}; use gzip, deflate, zstd or none.")
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise InvalidInput(
            f"The body is cut short or not valid {encoding}; check Content-Encoding."
        ) from error
    if len(plain) == most:
        del plain  # The error's traceback would keep it until the next collection.
        raise BodyTooLarge
    return plain
