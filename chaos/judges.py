"""The judges. Each returns the breaches that it finds, and none asks the library how it did."""

import itertools
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from redis import Redis

from chaos import files, script
from library_of_context import Hit, Request
from support.providers import recount, refusals

RECOVERY_SECONDS = 10
REDIS_BYTES = 128 * 2**10
"""Room for a full stream of notices, and for the jobs that were out when the workers died."""
SCORE_TOLERANCE = 1e-3
"""An index that grew a vector at a time has summed them in another order."""

_ORIGIN = re.compile(r"\((\w+)/([\w-]+)\)")


def lost_or_doubled(path: Path, seed: int, acknowledged: Mapping[script.Producer, int]) -> list[str]:
    """The file holds each acknowledged step once, unchanged and in order, and besides at most the next."""
    by_id: dict[str | None, list[files.StoredEvent]] = defaultdict(list)
    lengths: dict[tuple[str, str], int] = defaultdict(int)
    breaches = []
    for event in files.events(path):
        by_id[event.event_id].append(event)
        if event.position != lengths[event.namespace, event.thread] + 1:
            breaches.append(f"{event.namespace}/{event.thread} has a gap before {event.position}")
        lengths[event.namespace, event.thread] = event.position
    for producer, count in acknowledged.items():
        *certain, last = itertools.islice(script.steps(seed, producer), count + 1)
        breaches += _departures(producer, [*certain, last] if last.event_id in by_id else certain, by_id)
    return breaches + [f"{event_id} was never written" for event_id in by_id]


def unsound(
    request: Request, format: str, tools: list[dict[str, Any]], budget: int, count: Callable[[str], int]
) -> list[str]:
    tokens = recount(request.messages, request.system, tools, count)
    excess = [f"{tokens} tokens in a budget of {budget}"] if tokens > budget else []
    return refusals(format, request.messages, request.system) + excess


def origins(text: str) -> set[tuple[str, str]]:
    """The namespace and thread of each sentence."""
    return set(_ORIGIN.findall(text))


def trespasses(text: str, namespace: str, thread: str | None) -> list[str]:
    return [
        f"{namespace}/{thread} was shown text of {other_namespace}/{other}"
        for other_namespace, other in sorted(origins(text))
        if other_namespace != namespace or not (other == thread or script.is_shared(other))
    ]


def index_differences(path: Path, rebuilt: Path) -> list[str]:
    """Vectors have to agree to the bit."""
    return [
        *_differences("keywords", files.keywords(path), files.keywords(rebuilt)),
        *_differences("vector", files.vectors(path), files.vectors(rebuilt)),
    ]


def search_differences(query: str, served: Sequence[Hit], fresh: Sequence[Hit]) -> list[str]:
    """Hits whose scores are level may swap places, even with one past the end."""
    same_scores = len(served) == len(fresh) > 0 and all(map(_level, served, fresh))
    known = {(hit.id, hit.text) for hit in fresh}
    if same_scores and all((hit.id, hit.text) in known or _level(hit, fresh[-1]) for hit in served):
        return []
    return [f"the governor and a fresh index disagree on {query!r}, or find nothing"]


def remains(words: Sequence[str], folder: Path, redis: Redis) -> list[str]:
    """Erased words in the libraries' files, in the logs or in Redis."""
    if not words:
        return []
    breaches = []
    for place, content in _contents(folder, redis):
        breaches += [f"{word} is still in {place}" for word in words if word.encode() in content]
    return breaches


def slow_recoveries(recoveries: Sequence[tuple[str, float]], allowed: float = RECOVERY_SECONDS) -> list[str]:
    return [f"{seconds:.1f} s after {fault}" for fault, seconds in recoveries if seconds > allowed]


def redis_bytes(redis: Redis) -> int:
    """What its keys take. The server's own total is mostly buffers, which would hide a slow leak."""
    sizes: list[Any] = [redis.memory_usage(key, samples=0) for key in redis.scan_iter(count=1_000)]
    return sum(size or 0 for size in sizes)


def unbounded(peak_bytes: int) -> list[str]:
    return [f"{peak_bytes:,} bytes, and the bound is {REDIS_BYTES:,}"] if peak_bytes > REDIS_BYTES else []


def _contents(folder: Path, redis: Redis) -> Iterator[tuple[str, bytes]]:
    for path in filter(Path.is_file, [*folder.glob("*.log"), *(folder / "disk").rglob("*")]):
        with suppress(FileNotFoundError):
            yield path.name, path.read_bytes()
    for key in redis.scan_iter(count=1_000, _type="hash"):
        job: Any = redis.hgetall(key)
        for value in job.values():
            with suppress(zlib.error):  # RQ compresses a job's arguments.
                yield "Redis", zlib.decompress(value)
            yield "Redis", value


def _departures(
    producer: script.Producer, steps: Sequence[script.Step], by_id: dict[str | None, list[files.StoredEvent]]
) -> Iterator[str]:
    """Takes the steps' events out of ``by_id``."""
    reached: dict[str, int] = defaultdict(int)
    for step in steps:
        stored = by_id.pop(step.event_id, [])
        sent = [(producer.namespace, step.thread, message) for message in step.messages]
        if len(stored) != len(sent):
            yield f"{step.event_id} was {'lost' if len(stored) < len(sent) else 'doubled'}"
        elif [(event.namespace, event.thread, event.message) for event in stored] != sent:
            yield f"{step.event_id} was changed"
        elif stored[0].position <= reached[step.thread]:
            yield f"{step.event_id} is out of order"
        else:
            reached[step.thread] = stored[-1].position


def _differences(what: str, found: Mapping[Any, object], wanted: Mapping[Any, object]) -> list[str]:
    places = found.keys() | wanted.keys()
    return [f"a rebuild differs in the {what} of {p}" for p in places if found.get(p) != wanted.get(p)]


def _level(one: Hit, other: Hit) -> bool:
    return math.isclose(one.score, other.score, abs_tol=SCORE_TOLERANCE)
