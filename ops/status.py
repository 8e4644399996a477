"""What a library is doing, and whether anything is wrong. Each problem comes with its remedy."""

from dataclasses import asdict
from typing import Any

from library_of_context.core import redis_names
from library_of_context.governor.engine import Engine
from library_of_context.producers import shelf_files
from library_of_context.store import namespaces, outbox, progress, teams, vectors

QUARANTINE_SHOWN = 20
_UNWRITTEN = -1
"""Stands for a namespace that has no row yet, and so matches nothing."""


def library_status(engine: Engine, namespace: str) -> dict[str, Any]:
    """Watermarks count the namespace's records."""
    return _status(engine, namespace, None)


def thread_status(engine: Engine, namespace: str, thread_name: str) -> dict[str, Any]:
    """Watermarks are positions in the thread. The rest is the namespace's."""
    return {"thread_id": thread_name} | _status(engine, namespace, thread_name)


def _status(engine: Engine, namespace: str, thread_name: str | None) -> dict[str, Any]:
    with engine.store.reading() as db:
        namespace_id = namespaces.find(db, namespace) or _UNWRITTEN
        model_is_due = not engine.redis_url and outbox.has_ready(db)
    if engine.model.choice is not None or model_is_due:
        engine.model.load()  # Only loading shows whether it can be had, and whether it is the file's.
    cursor = engine.indexes.cursor(namespace_id)
    crew = engine.crew()
    with engine.store.reading() as db:
        if thread_name is None:
            watermarks = progress.namespace_watermarks(db, namespace_id, cursor)
        else:
            watermarks = progress.thread_watermarks(db, namespace_id, thread_name, cursor)
        backlog = progress.backlog(db, namespace_id)
        quarantine = progress.quarantine(db, namespace_id, QUARANTINE_SHOWN)
        lent = [progress.backlog(db, n) for n in namespaces.readable_from(db, namespace) if n != namespace_id]
        joined = teams.of_member(db, namespace)
        stalled = progress.stalled(db)
        model = vectors.model(db)
        vector_count = vectors.count(db, namespace_id)

    problems = list(crew.problems)
    if stalled and not problems:
        problems.append(
            f"Indexing has stalled for over {progress.STALL_SECONDS:.0f} s. A dead process's work is taken "
            f"up after {outbox.LEASE_SECONDS:.0f} s; if this lasts, see the log of the process that indexes."
        )
    if quarantined := sum(each.quarantined for each in (backlog, *lent)):
        problems.append(
            f"Records in quarantine, found by keywords only: {quarantined:,}. Run `libctx retry`."
        )
    problems += shelf_files.report(engine.store, namespace)
    return {
        "healthy": not problems,
        "problems": problems,
        "path": str(engine.store.path),
        "namespace": namespace,
        "teams": joined,
        "mode": "redis" if engine.redis_url else "embedded",
        "redis": redis_names.server(engine.redis_url) if engine.redis_url else None,
        "embedder": {"name": model.name, "dimensions": model.dimensions} if model else None,
        "watermarks": asdict(watermarks),
        "vectors": vector_count,
        "queue": asdict(backlog),
        "queued_elsewhere": sum(each.depth for each in lent),
        "quarantine": quarantine,
        "dispatchers": crew.dispatchers,
        "workers": crew.workers,
    }
