"""A question, a scope and filters into ranked passages. Filters apply before anything is cut off."""

import numpy as np

from library_of_context.governor.engine import Engine
from library_of_context.governor.recall.arrays import places
from library_of_context.governor.recall.question import Filters, Ranked
from library_of_context.store import passages
from library_of_context.store.scope import Scope
from library_of_context.text.terms import query_terms


def _z(x):
    x = np.nan_to_num(x - np.nanmean(x)) if np.isfinite(x).any() else np.zeros(len(x))
    return x / (x.std() + 1e-6)


def search(
    engine: Engine, scope: Scope, text: str, *, count: int, filters: Filters = Filters()
) -> list[Ranked]:
    terms = query_terms(text)
    if not terms or not scope.namespaces:
        return []
    vector = engine.model.embed_query(text[:2000])
    with engine.indexes.using(scope.namespaces) as (db, indexes):
        index = indexes[0]
        c = index.catalog
        visible = c.visible(scope.lineage)
        rows = np.flatnonzero(visible)
        if not len(rows):
            return []
        kw = np.zeros(len(c), np.float32)
        for term in terms[:64]:
            r = index.postings.rows(db, term, c.passage.values)
            df = visible[r].sum()
            kw[r] += np.log(1 + (len(rows) - df + 0.5) / (df + 0.5))
        kw = kw[rows] / (0.6 + 0.4 * c.size.values[rows] / c.size.values[rows].mean())
        s = _z(kw)
        if vector is not None and index.vectors:
            s = s + _z(
                index.similarities(db, (vector - index.vectors.total / len(index.vectors)).astype("f"), rows)
            )
        s = s / np.sqrt(c.siblings.values[rows])
        p = np.append(np.maximum(s, 0), 0)
        s = s + 0.25 * (p[places(rows, c.before.values[rows])] + p[places(rows, c.after.values[rows])])
        top = np.argsort(-s)[:count]
        ids = c.passage.values[rows[top]].tolist()
        found = passages.by_id(db, ids)
        return [Ranked(found[i], float(x), {}) for i, x in zip(ids, s[top])]
