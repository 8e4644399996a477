"""Finds what an embedding model's cosines mean, by trying it on a few fixed sentences.

Unrelated texts have a cosine near 0 with one model and near 0.75 with another, so no fixed cut fits all.
"""

from typing import NamedTuple

import numpy as np

from library_of_context.governor.recall.arrays import Array
from library_of_context.text.embedding import Embedder, OnnxEmbedder, unit_rows
from library_of_context.workers.model import LoadedModel

_PAIRS = {
    "When does the train to the coast leave?": "I booked seats on the early railway service to the seaside.",
    "Why did the build fail?": "The compiler stopped at a missing header, so the pipeline went red.",
    "What did the doctor say about my knee?": "She thinks the joint is only sprained and needs rest.",
    "How much is the rent?": "The landlord wants 900 a month for the flat, heating included.",
    "What should I cook tonight?": "There is rice and spinach left, enough for a quick dinner.",
    "Who won the match?": "Our team scored twice in the last minutes and took the cup.",
}
_TRANSLATED = ("Wann fährt der Zug zur Küste?", "为什么构建失败了？", "¿Qué dijo el médico sobre mi rodilla?")
"""The first three questions."""
_MULTILINGUAL = 0.7
"""A model that does this well on translated questions, as a share, understands other languages."""
_LEAST_RELATED = 0.35
"""A share of the way from unrelated to equal. Some models score the pairs low, as they share few words."""
_LEAST_SPREAD = 0.02


class CosineScale(NamedTuple):
    unrelated: float = 0.0
    related: float = 0.5
    """The usual cosine of a question and a passage that answers it in other words."""
    is_multilingual: bool = False

    def closeness(self, cosines: Array, typical: float = 0.0) -> Array:
        """0 for unrelated texts and 1 for related ones. ``typical`` may raise what counts as unrelated."""
        base = min(max(self.unrelated, typical), 1 - _LEAST_SPREAD)
        return (cosines - base) * ((1 - self.unrelated) / (1 - base) / (self.related - self.unrelated))


_known: dict[str, CosineScale] = {}


def scale_of(model: LoadedModel) -> CosineScale:
    """Measured once in a process. A model that fails, or cannot tell the pairs apart, gets the default."""
    if (scale := _known.get(model.identity.fingerprint)) is None:
        try:
            cosines = _cosines(model.embedder)
        except Exception:  # A caller's own embedder can raise anything. The next question tries again.
            return CosineScale()
        (unrelated, related), foreign = map(_levels, np.split(cosines, [len(_PAIRS)]))
        is_multilingual = foreign[1] - foreign[0] > _MULTILINGUAL * (spread := related - unrelated)
        related = max(related, unrelated + _LEAST_RELATED * (1 - unrelated))
        scale = CosineScale(unrelated, related, is_multilingual) if spread > _LEAST_SPREAD else CosineScale()
        _known[model.identity.fingerprint] = scale
    return scale


def _levels(cosines: Array) -> tuple[float, float]:
    """The mean cosine of questions with other answers, and with their own."""
    own = np.eye(len(cosines), len(_PAIRS), dtype=np.bool_)
    return float(cosines[~own].mean()), float(cosines[own].mean())


def _cosines(embedder: Embedder) -> Array:
    """A row for each question, and a column for each answer."""
    if isinstance(embedder, OnnxEmbedder):
        questions = np.array([embedder.embed_query(text) for text in (*_PAIRS, *_TRANSLATED)])
        answers = embedder.embed([*_PAIRS.values()])
    else:
        texts = [*_PAIRS.values(), *_PAIRS, *_TRANSLATED]
        vectors = unit_rows(embedder.embed(texts), len(texts), embedder.dimensions)
        answers, questions = np.split(vectors, [len(_PAIRS)])
    cosines: Array = questions @ answers.T
    return cosines
