"""What the proxy adds to ``prepare`` for a long transcript, against parsing and hashing that transcript bare.

One library gets each request as the proxy does, from its bytes to the provider's. Another gets just the new
input through ``prepare``. The difference is what the proxy adds; the network is no part of it.
Bare is ``json.loads`` of the body, then SHA-256 over each message's JSON.
"""

import hashlib
import json
import statistics
from collections.abc import Sequence

from benchmarks import corpus, support
from benchmarks.support import Row, Timings
from library_of_context import LibraryOfContext
from library_of_context.core.values import Message
from library_of_context.interfaces.proxy.apis import Chat
from library_of_context.interfaces.proxy.exchange import Governor

EXCHANGES_PER_CALL = 2


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--messages", type=int, default=1_000)
    flags.add_argument("--rounds", type=int, default=50)
    given = flags.parse_args(arguments)
    timings, transcript = Timings(), _transcript(given.messages)
    with (
        support.scratch(given.folder) as folder,
        LibraryOfContext(folder / "proxied.sqlite", redis_url="") as proxied,
        LibraryOfContext(folder / "direct.sqlite", redis_url="") as direct,
    ):
        proxy = Governor(proxied.open_context_governor("proxy").governed, shared=False)
        governor = direct.open_context_governor("direct")
        proxy.govern(Chat(), {}, _body(transcript))
        governor.prepare(transcript)
        for said, reply in corpus.exchanges(given.rounds, given.messages, seed="proxy"):
            transcript.append({"role": "user", "content": said})
            body = _body(transcript)
            support.require(proxied.flush() and direct.flush(), "the libraries were not indexed.")
            with timings.of("bare"):
                _parse_and_hash(body)
            with timings.of("bytes"):
                json.loads(body)
                hashlib.sha256(body).digest()
            with timings.of("prepare"):
                governor.prepare(said)
            direct.flush()
            with timings.of("proxy"):
                governed = proxy.govern(Chat(), {}, body)
            transcript.append(message := {"role": "assistant", "content": reply})
            governed.commit({"choices": [{"message": message}]})
            governor.commit(message)
        stored = [thread.events for thread in proxied.threads()]
        support.require(stored == [len(transcript)], f"the proxy's threads have {stored} events.")
    pairs = zip(timings.samples["proxy"], timings.samples["prepare"], strict=True)
    added = statistics.median(whole - prepare for whole, prepare in pairs)
    rows = [
        Row("added to prepare, median", added, timings.median("bare"), at_most=3),
        Row("the same, against parsing and one hash of the bytes", added, timings.median("bytes")),
    ]
    support.report("proxy", rows, given.folder, notes=[f"From a transcript of {given.messages:,} messages."])


def _transcript(count: int) -> list[Message]:
    """A third of it is calls and their results."""
    messages: list[Message] = []
    for n, (said, reply) in enumerate(corpus.exchanges(count // 2, count, seed="transcript")):
        messages.append({"role": "user", "content": said})
        if n % EXCHANGES_PER_CALL == 0:
            function = {"name": "search", "arguments": json.dumps({"query": said, "limit": 5})}
            call = {"id": f"call_{n}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": reply})
        messages.append({"role": "assistant", "content": reply})
    return messages[:count]


def _body(transcript: list[Message]) -> bytes:
    return json.dumps({"model": "any", "messages": transcript}).encode()


def _parse_and_hash(body: bytes) -> bytes:
    running = hashlib.sha256()
    for message in json.loads(body)["messages"]:
        running.update(json.dumps(message).encode())
    return running.digest()


if __name__ == "__main__":
    main()
