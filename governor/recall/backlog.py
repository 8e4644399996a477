"""Embeds the newest passages before a search, if indexing has not reached them yet.

Without this, whether a new note or an edited file is recalled would depend on how fast indexing is.
The vectors go only into the index in memory. Indexing still makes and stores its own.
"""

from collections.abc import Collection
from contextlib import suppress

import numpy as np

from library_of_context.core.errors import Unavailable
from library_of_context.governor.indexes import Indexes
from library_of_context.governor.recall.arrays import NONE, places
from library_of_context.governor.recall.namespace_index import NamespaceIndex
from library_of_context.store import outbox
from library_of_context.store.connection import Connection
from library_of_context.store.scope import Scope
from library_of_context.workers import jobs
from library_of_context.workers.model import LoadedModel

NEWEST = 256
"""How many of a namespace's last passages are looked at."""
MOST_EMBEDDED = 4
"""If more are waiting, only those with the most of the question's terms are embedded."""


def embed_backlog(indexes: Indexes, model: LoadedModel, scope: Scope, terms: Collection[str]) -> None:
    with indexes.using(scope.namespaces) as (db, loaded):
        waiting = sorted(each for index in loaded for each in _waiting(db, index, scope, terms))
        if len(waiting) > MOST_EMBEDDED:
            waiting = [(matched, passage) for matched, passage in waiting[-MOST_EMBEDDED:] if matched]
        if not (queued := outbox.queued(db, [passage for _, passage in waiting])):
            return
        texts = jobs.texts_of(db, queued)
    with suppress(Unavailable):  # Indexing reports that, and any text that fails.
        outcomes = jobs.embed(model.embedder, texts)
        with indexes.using(scope.namespaces) as (_, loaded):
            for index in (each for each in loaded if each.generation == model.generation):
                for passage, vector in zip(queued, outcomes, strict=True):
                    if isinstance(vector, bytes):
                        index.add_vectors([passage.id], [vector])


def _waiting(
    db: Connection, index: NamespaceIndex, scope: Scope, terms: Collection[str]
) -> list[tuple[int, int]]:
    """For each new and visible passage with no vector: how many of the terms it has, and its id.

    The reader's own turns are left out, since its desk shows the newest.
    """
    catalog = index.catalog
    rows = np.arange(max(len(catalog) - NEWEST, 0), len(catalog))
    if index.vectors:
        rows = rows[~index.vectors.has(rows)]
    if not len(rows := rows[catalog.visible([(own, 0) for own, _ in scope.lineage], rows)]):
        return []
    matched = np.zeros(len(rows), np.int64)
    for term in terms:
        matched += places(index.postings.rows(db, term, catalog.passage.values), rows) != NONE
    return list(zip(matched.tolist(), catalog.passage.values[rows].tolist(), strict=True))
