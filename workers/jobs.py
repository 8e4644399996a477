"""Indexing jobs and their results. The three steps are the same with and without Redis.

``lease`` takes passages from the outbox, ``embed`` makes their vectors, and ``store_result`` saves them.
``embed`` needs no database, so it can run on another machine. Its result then travels in a Redis stream.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from library_of_context.core.errors import InvalidInput, Unavailable
from library_of_context.core.values import well_formed
from library_of_context.store import counters, outbox, vectors
from library_of_context.store.connection import Connection, Store
from library_of_context.store.spans import ReadAhead, read_spans
from library_of_context.text.embedding import Embedder, ModelIdentity, unit_rows
from library_of_context.text.encoded import unescape_characters

JOB_PASSAGES = 32

log = logging.getLogger(__name__)


LONGEST_REASON = 200


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str


Outcome: TypeAlias = bytes | Failure
"""A passage's vector as it is stored, or why it has none."""


@dataclass(frozen=True, slots=True)
class Job:
    library: str
    lease: str
    fingerprint: str
    passages: Sequence[int]
    texts: Sequence[str]

    def result(self, outcomes: Sequence[Outcome], made_by: ModelIdentity) -> "Result":
        by_passage = dict(zip(self.passages, outcomes, strict=True))
        return Result(self.library, self.lease, made_by.fingerprint, by_passage)


@dataclass(frozen=True, slots=True)
class Result:
    library: str
    lease: str
    fingerprint: str
    outcomes: Mapping[int, Outcome]


@dataclass(frozen=True, slots=True)
class WorkerPool:
    """How many dispatchers and workers index a library, and their problems. The embedded thread counts."""

    dispatchers: int
    workers: int
    problems: list[str]


def text_to_embed(passage: str, heading: str | None, author: str | None) -> str:
    """Nothing of the turn before is added: it would outweigh a short turn that changes the subject."""
    said = f"{author}: {passage}" if author else passage
    titles = _new_titles(heading, passage) if heading else ""
    return unescape_characters(f"{titles}\n{said}" if titles else said)


def _new_titles(heading: str, passage: str) -> str:
    """Without a file's suffix, and what the first line says too. Repeats would outweigh a short text."""
    first_line = passage.partition("\n")[0].lower()
    titles = dict.fromkeys(re.sub(r"\.[a-z]{2,5}$", "", title) for title in heading.split(" > "))
    return " > ".join(title for title in titles if title.lower() not in first_line)


def texts_of(
    db: Connection, passages: Sequence[outbox.LeasedPassage], ahead: ReadAhead | None = None
) -> list[str]:
    bodies = read_spans(db, [(p.record, p.start, p.end) for p in passages], ahead)
    return [
        well_formed(text_to_embed(body, passage.heading, passage.author))
        for passage, body in zip(passages, bodies, strict=True)
    ]


def lease(
    store: Store, model: ModelIdentity, ahead: ReadAhead | None = None, *, watched: bool = True
) -> Job | None:
    """Leases the most urgent passages as a job, or returns ``None`` if there are none.

    A caller that embeds them itself passes ``watched=False``. If it dies, its records are treated as the
    possible cause.
    """
    while has_work(store):
        with store.writing() as db:
            if (current := vectors.model(db)) is None or current.fingerprint != model.fingerprint:
                return None
            token, passages = outbox.lease(db, JOB_PASSAGES, watched=watched)
            texts = texts_of(db, passages, ahead)
        if ahead and len(passages) < JOB_PASSAGES:
            ahead.clear()
        if passages:
            return Job(store.library_id, token, model.fingerprint, [p.id for p in passages], texts)
    return None


def embed(embedder: Embedder, texts: Sequence[str]) -> list[Outcome]:
    """A vector or a failure for each text. Raises ``Unavailable`` if the embedder fails on every text."""
    try:
        return [*_vectors(embedder, texts)]
    except Exception as error:  # A caller's own embedder can raise anything.
        _check_alive(embedder)
        if len(texts) == 1:
            return [Failure(_reason(error))]
    return [outcome for text in texts for outcome in embed(embedder, [text])]


def store_result(store: Store, result: Result) -> None:
    """Stores the vectors that the lease still covers. Raises ``InvalidInput`` for an invalid result."""
    if result.library != store.library_id:
        raise InvalidInput(f"It is for the library {result.library!r}, not {store.library_id!r}.")
    with store.writing() as db:
        if not (held := outbox.held(db, result.lease, result.outcomes)):
            outbox.give_back(db, result.lease)
            return
        _check_result(result, vectors.model(db))
        rows, errors = [], {}
        counts: Counter[tuple[int, str]] = Counter()
        for passage, (record, namespace) in held.items():
            if isinstance(outcome := result.outcomes[passage], Failure):
                errors[record] = outcome.reason
                counts[namespace, "embedding_failures"] += 1
            else:
                rows.append((passage, namespace, outcome))
                counts[namespace, "passages_embedded"] += 1
        vectors.insert(db, rows)
        outbox.settle(db, result.lease, errors)
        for (namespace, name), count in counts.items():
            counters.add(db, namespace, {name: count})
    if errors:
        log.warning("%d records could not be embedded.", len(errors), extra={"action": "embedding_failed"})


def has_work(store: Store, at_least: int = 1) -> bool:
    """Whether at least this many passages can be leased now."""
    with store.connection() as db:
        return outbox.has_ready(db, at_least)


def _vectors(embedder: Embedder, texts: Sequence[str]) -> list[bytes]:
    rows = unit_rows(embedder.embed(texts), len(texts), embedder.dimensions)
    return [row.tobytes() for row in rows.astype("<f4", copy=False)]


def _check_alive(embedder: Embedder) -> None:
    try:
        _vectors(embedder, ["A plain sentence."])
    except Exception as error:
        raise Unavailable(
            f"The embedder {embedder.name!r} fails on any text ({_reason(error)}). Indexing waits for it."
        ) from error


def _reason(error: Exception) -> str:
    """Only the type of a foreign error is used, since its message may quote the text."""
    return str(error) if isinstance(error, InvalidInput) else type(error).__name__


def _check_result(result: Result, model: ModelIdentity | None) -> None:
    import numpy as np

    if model is None or result.fingerprint != model.fingerprint:
        raise InvalidInput(f"It comes from the model {result.fingerprint[:8]!r}, not from {model}.")
    found = [outcome for outcome in result.outcomes.values() if isinstance(outcome, bytes)]
    if any(len(data) != 4 * model.dimensions for data in found):
        raise InvalidInput(f"Its vectors do not have {model.dimensions} dimensions.")
    lengths = np.linalg.norm(np.frombuffer(b"".join(found), "<f4").reshape(-1, model.dimensions), axis=1)
    if not (lengths < 1.01).all():
        raise InvalidInput("Its vectors are not of unit length.")


def encode_result(result: Result) -> dict[str, str | bytes]:
    """Vectors travel as they are stored, each in a field named after its passage."""
    failures = {n: out.reason for n, out in result.outcomes.items() if isinstance(out, Failure)}
    head = json.dumps([result.library, result.lease, result.fingerprint, failures])
    return {"head": head} | {str(n): out for n, out in result.outcomes.items() if isinstance(out, bytes)}


def decode_result(fields: Mapping[bytes, bytes]) -> Result:
    try:
        library, lease, fingerprint, failures = json.loads(fields[b"head"])
        outcomes: dict[int, Outcome] = {int(n): data for n, data in fields.items() if n != b"head"}
        outcomes |= {int(n): Failure(_plain(reason)) for n, reason in failures.items()}
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise InvalidInput("It is not in this release's format.") from error
    return Result(_plain(library), _plain(lease), _plain(fingerprint), outcomes)


def _plain(value: object) -> str:
    return "".join(filter(str.isprintable, str(value)[:LONGEST_REASON]))
