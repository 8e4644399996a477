"""Counters for metrics. They commit with the work that they count, so any process can report them."""

import json
import math
from collections.abc import Mapping, Sequence

from library_of_context.store.connection import Connection

LATENCY_BOUNDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, math.inf)
"""Upper bounds in seconds of the latency buckets of ``prepare``, counted as ``prepare_le:<bound>``."""


def add(db: Connection, namespace: int, amounts: Mapping[str, float]) -> None:
    db.executemany(
        "INSERT INTO tallies VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value",
        [(namespace, name, amount) for name, amount in amounts.items() if amount],
    )


def put(db: Connection, namespace: int, name: str, value: float) -> None:
    db.execute("INSERT OR REPLACE INTO tallies VALUES (?, ?, ?)", (namespace, name, value))


def totals(db: Connection, namespaces: Sequence[int]) -> dict[str, float]:
    """The sums of the namespaces' counters. Of ``budget_pressure``, which is a last value, the highest."""
    query = """
        SELECT name, iif(name = 'budget_pressure', max(value), sum(value)) FROM tallies
        WHERE namespace IN (SELECT value FROM json_each(?)) GROUP BY name
    """
    return dict(db.execute(query, (json.dumps(namespaces),)))
