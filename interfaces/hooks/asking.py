"""Asking a running governor what is close in meaning. The usual client is too slow to load."""

import json
import math
from pathlib import Path

from library_of_context.core.errors import Unavailable
from library_of_context.interfaces.http.addresses import short_address, unix_socket

PATIENCE_SECONDS = 1.0
HITS = 40
LEAST_MEANING, MEANING_BY_CHANCE = 0.5, 0.45


def beyond_chance(passages: int) -> float:
    """What meaning must add to a hit's score for the hit to be shown on that alone.

    It is relative to the other passages, so the more there are, the more the best unrelated one gets.
    """
    return max(LEAST_MEANING, MEANING_BY_CHANCE * math.log1p(passages / 2))


def alike(socket: Path, namespace: str, thread: str, text: str, least: float) -> list[tuple[str, str]]:
    """The record's id and the text of each passage, the best first."""
    fields = {"namespace": namespace, "thread_id": thread, "query": text, "limit": HITS}
    try:
        hits = json.loads(_post(socket, "/library/search", json.dumps(fields).encode()))
        return [(hit["id"], hit["text"]) for hit in hits if hit["why"].get("meaning", 0) >= least]
    except TimeoutError:
        raise Unavailable(f"The governor at {socket} gave no answer in {PATIENCE_SECONDS:g} s.") from None
    except OSError as error:
        raise Unavailable(f"No governor answers at {socket}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError):
        raise Unavailable(f"The governor at {socket} did not answer a search with hits.") from None


def _post(socket: Path, route: str, body: bytes) -> bytes:
    """In HTTP/1.0 the answer is not chunked, and ends with the connection."""
    head = f"POST {route} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    with unix_socket() as connection, short_address(socket) as address:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(address)
        connection.sendall(head.encode() + body)
        answer = b"".join(iter(lambda: connection.recv(2**16), b""))
    return answer.partition(b"\r\n\r\n")[2]
