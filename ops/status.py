"""What a library is doing, and whether anything is wrong. Each problem comes with its remedy."""

import heapq
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from library_of_context.core import redis_names
from library_of_context.core.limits import NAMED_NAMESPACES
from library_of_context.governor.engine import Engine
from library_of_context.producers.notes import shelf_files
from library_of_context.store import inspection, namespaces, outbox, progress, sharing, vectors
from library_of_context.store.connection import Store
from library_of_context.text.embedding import DEFAULT_EMBEDDER, EmbedderSpec
from library_of_context.workers.jobs import WorkerPool

QUARANTINE_SHOWN = 20
LOCK_WAIT_SECONDS = 5.0
_UNWRITTEN = -1
"""The id used for a namespace that has no row yet. It matches nothing."""


def library_status(engine: Engine, namespace: str) -> dict[str, Any]:
    """A namespace's status. Its watermarks count records."""
    return _status(engine, namespace, None)


def thread_status(engine: Engine, namespace: str, thread_name: str) -> dict[str, Any]:
    """A namespace's status, with watermarks that are positions in the thread."""
    return {"thread_id": thread_name} | _status(engine, namespace, thread_name)


def file_status(path: Path, redis_url: str, namespace: str) -> dict[str, Any]:
    """The file is open only during the call, so a program that repeats it does not block a restore."""
    with closing(Store(path, patience_seconds=LOCK_WAIT_SECONDS)) as store:
        return bystander_status(store, redis_url, namespace)


def bystander_status(store: Store, redis_url: str, namespace: str) -> dict[str, Any]:
    """The status as seen by a process that does not index, and loads no model. It has the file's totals."""
    with store.reading() as db:
        holdings, model = inspection.holdings(db), vectors.model(db)
        waiting, stalled = any(each.queued for each in holdings), progress.stalled(db)
    if redis_url:
        from library_of_context.workers import heartbeats

        pool = heartbeats.worker_pool(redis_url, store.library_id)
    else:
        spec = model.spec if model else DEFAULT_EMBEDDER
        problems = []
        if waiting and spec and not has_model_files(spec):
            problems.append(f"The model {spec.name!r} is not on this machine yet. Run `libctx doctor`.")
        pool = WorkerPool(dispatchers=0, workers=int(waiting and not stalled), problems=problems)
    # Without Redis, work is meant to wait while no process has the library open.
    report = _report(store, redis_url, pool, namespace, None, None, may_rest=not redis_url)
    if not report["queue"]["quarantined"] and any(each.quarantined for each in holdings):
        report["problems"].append("Other namespaces have records in quarantine. Run `libctx retry`.")
    return report | {"healthy": not report["problems"]} | _largest(holdings, namespace)


def _largest(holdings: Sequence[inspection.FileCounts], own: str) -> dict[str, Any]:
    """The counts of the largest namespaces and of the caller's own, and the totals of all."""
    living = [each for each in holdings if each.records or not namespaces.is_erased(each.namespace)]
    shown = heapq.nlargest(NAMED_NAMESPACES, living, key=lambda each: (each.namespace == own, each.records))
    counts = (field.name for field in fields(inspection.FileCounts) if field.name != "namespace")
    totals = {name: sum(getattr(each, name) for each in living) for name in counts}
    return {
        "namespaces": [asdict(each) for each in sorted(shown, key=lambda each: each.namespace)],
        "totals": {"namespaces": len(living)} | totals,
    }


def _status(engine: Engine, namespace: str, thread_name: str | None) -> dict[str, Any]:
    with engine.store.reading() as db:
        namespace_id = namespaces.find(db, namespace) or _UNWRITTEN
        model_is_due = not engine.redis_url and outbox.has_ready(db)
    if engine.model.choice is not None or model_is_due:
        engine.model.load()  # Only loading shows whether it can be had, and whether it is the file's.
    cursor = engine.indexes.cursor(namespace_id)
    return _report(engine.store, engine.redis_url, engine.worker_pool(), namespace, thread_name, cursor)


def _report(
    store: Store,
    redis_url: str,
    pool: WorkerPool,
    namespace: str,
    thread_name: str | None,
    cursor: int | None,
    *,
    may_rest: bool = False,
) -> dict[str, Any]:
    with store.reading() as db:
        namespace_id = namespaces.find(db, namespace) or _UNWRITTEN
        if thread_name is None:
            watermarks = progress.namespace_watermarks(db, namespace_id, cursor)
        else:
            watermarks = progress.thread_watermarks(db, namespace_id, thread_name, cursor)
        backlog = progress.backlog(db, namespace_id)
        quarantine = progress.quarantine(db, namespace_id, QUARANTINE_SHOWN)
        lent = [progress.backlog(db, n) for n in namespaces.readable_from(db, namespace) if n != namespace_id]
        joined = sharing.teams_of(db, namespace)
        stalled = progress.stalled(db)
        model = vectors.model(db)
        vector_count = vectors.count(db, namespace_id)

    problems = list(pool.problems)
    if stalled and not problems and not may_rest:
        problems.append(
            f"Indexing has stalled for over {progress.STALL_SECONDS:.0f} s. A dead process's work is taken "
            f"up after {outbox.LEASE_SECONDS:.0f} s; if this lasts, see the log of the process that indexes."
        )
    if quarantined := sum(each.quarantined for each in (backlog, *lent)):
        problems.append(
            f"Records in quarantine, found by keywords only: {quarantined:,}. Run `libctx retry`."
        )
    problems += shelf_files.report(store, namespace)
    return {
        "healthy": not problems,
        "problems": problems,
        "path": str(store.path),
        "namespace": namespace,
        "teams": joined,
        "mode": "redis" if redis_url else "embedded",
        "redis": redis_names.server(redis_url) if redis_url else None,
        "embedder": {"name": model.name, "dimensions": model.dimensions} if model else None,
        "watermarks": asdict(watermarks),
        "vectors": vector_count,
        "queue": asdict(backlog),
        "queued_elsewhere": sum(each.depth for each in lent),
        "quarantine": quarantine,
        "dispatchers": pool.dispatchers,
        "workers": pool.workers,
    }


def has_model_files(spec: EmbedderSpec) -> bool:
    """``spec`` names its ``onnx_file``, as the default does and as any that a library records."""
    names = ("tokenizer.json", str(spec.onnx_file))
    if (folder := Path(spec.name).expanduser()).is_absolute():
        return all((folder / name).is_file() for name in names)

    import huggingface_hub as hub

    return all(isinstance(hub.try_to_load_from_cache(spec.name, name), str) for name in names)
