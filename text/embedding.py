"""Text into vectors. Importing this loads neither numpy nor onnxruntime; making an embedder does."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, get_args, runtime_checkable

from library_of_context.core.errors import InvalidInput
from library_of_context.core.process_forks import whole_import
from library_of_context.core.validation import check_choice, check_count, check_name, check_text
from library_of_context.core.values import digest
from library_of_context.text import model_files
from library_of_context.text.hub import model_file
from library_of_context.text.model_files import Pooling
from library_of_context.text.native import native_call
from library_of_context.text.tokens import Tokenizer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

POOLED_OUTPUT = "sentence_embedding"
MOST_CHARACTERS_PER_TOKEN = 16


@runtime_checkable
class Embedder(Protocol):
    """Anything that turns texts into vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str: ...

    @property
    def dimensions(self) -> int: ...

    def embed(self, texts: Sequence[str], /) -> ArrayLike:
        """A row for each text. The rows need not have unit length."""


@dataclass(frozen=True)
class EmbedderSpec:
    """An ONNX model and how to run it. What is left as ``None`` is read from the model's own files."""

    name: str
    """A name on the Hugging Face hub, or a folder."""
    onnx_file: str | None = None
    pooling: Pooling | None = None
    query_prefix: str | None = None
    passage_prefix: str | None = None
    max_tokens: int = 256

    def __post_init__(self) -> None:
        check_name(self.name, "The embedder's name")
        check_count(self.max_tokens, "max_tokens", 8, 32_768)
        if self.onnx_file is not None:
            check_name(self.onnx_file, "onnx_file")
        if self.pooling is not None:
            check_choice(self.pooling, "pooling", get_args(Pooling))
        check_text(self.query_prefix or "", "query_prefix")
        check_text(self.passage_prefix or "", "passage_prefix")

    def filled_from(self, other: EmbedderSpec) -> EmbedderSpec:
        return replace(other, **{field: value for field, value in asdict(self).items() if value is not None})


DEFAULT_EMBEDDER = EmbedderSpec("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", "mean", "", "")


@dataclass(frozen=True)
class ModelIdentity:
    """What made a vector. Vectors can be compared only if their fingerprints are equal."""

    name: str
    dimensions: int
    fingerprint: str
    spec: EmbedderSpec | None
    """``None`` for a caller's own object, which no other process can load."""

    def __str__(self) -> str:
        return f"{self.name!r} ({self.dimensions} dimensions, {self.fingerprint[:8]})"

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> ModelIdentity:
        fields = json.loads(text)
        return cls(**fields | {"spec": fields["spec"] and EmbedderSpec(**fields["spec"])})

    @classmethod
    def of(cls, embedder: Embedder) -> ModelIdentity:
        name, dimensions = embedder.name, int(embedder.dimensions)
        if isinstance(embedder, OnnxEmbedder):
            return cls(name, dimensions, embedder.fingerprint, embedder.spec)
        return cls(name, dimensions, digest([name, dimensions]).hex(), None)


class OnnxEmbedder:
    """Runs on the calling thread, a text at a time, so a vector never depends on the rest of its batch."""

    def __init__(self, spec: EmbedderSpec = DEFAULT_EMBEDDER) -> None:
        spec = _completed(spec)
        vocabulary, graph = (model_file(spec.name, str(n)) for n in ("tokenizer.json", spec.onnx_file))
        weights = model_files.external_weights(spec.name, str(spec.onnx_file), graph)
        with native_call():
            self._tokenizer = Tokenizer(vocabulary)
        with _running(graph):
            self._session = _open_session(graph)
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        outputs = {tensor.name: len(tensor.shape) for tensor in self._session.get_outputs()}
        if spec.pooling is None:
            pooled = POOLED_OUTPUT in outputs or next(iter(outputs.values())) == 2
            spec = replace(spec, pooling="model" if pooled else model_files.pooling(spec.name))
        self.spec, self.name = spec, spec.name
        own = spec.pooling == "model" and POOLED_OUTPUT in outputs
        self._output = POOLED_OUTPUT if own else next(iter(outputs))
        if spec.pooling == "model" and not own and outputs[self._output] != 2:
            raise InvalidInput(f"{graph} has no {POOLED_OUTPUT} output. Name another pooling.")
        with _running(graph):
            self.dimensions = len(self._vector("a"))
        # The name is left out, so that a copy of the model elsewhere has the same fingerprint.
        facts = [_sha256(graph), spec.pooling, spec.query_prefix, spec.passage_prefix, spec.max_tokens]
        self.fingerprint = digest([*facts, *map(_sha256, weights)]).hex()
        self.graph_fingerprint = digest(facts).hex()
        """Without the external weights, as a library of format 1 recorded it."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        with native_call():
            vectors = [self._vector(f"{self.spec.passage_prefix}{text}") for text in texts]
            return unit_rows(vectors, len(texts), self.dimensions)

    def embed_query(self, text: str) -> Vectors:
        with native_call():
            return unit_rows([self._vector(f"{self.spec.query_prefix}{text}")], 1, self.dimensions).ravel()

    def _vector(self, text: str) -> Any:
        import numpy as np

        most = self.spec.max_tokens
        tokens = self._tokenizer.ids(text[: most * MOST_CHARACTERS_PER_TOKEN], framed=True)
        ids = np.array([tokens if len(tokens) <= most else tokens[: most - 1] + tokens[-1:]], np.int64)
        tensors = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        states = self._session.run([self._output], {name: tensors[name] for name in self._inputs})[0][0]
        if states.ndim == 1:  # The model pools for itself.
            return states
        if self.spec.pooling == "mean":
            return states.mean(axis=0)
        if self.spec.pooling == "max":
            return states.max(axis=0)
        return states[0 if self.spec.pooling == "cls" else -1]


def unit_rows(rows: ArrayLike, count: int, dimensions: int) -> Vectors:
    """An embedder's answer, checked and scaled to unit length. A row of zeros stays as it is."""
    import numpy as np

    vectors = np.asarray(rows, np.float32) if count else np.empty((0, dimensions), np.float32)
    if vectors.shape != (count, dimensions):
        raise InvalidInput(f"The embedder gave the shape {vectors.shape}; make it ({count}, {dimensions}).")
    if not np.isfinite(vectors).all():
        raise InvalidInput("The embedder gave NaN or infinity; make it give finite numbers.")
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled


def _open_session(graph: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, on import.
    with whole_import():
        import onnxruntime

    onnxruntime.disable_telemetry_events()  # In case the program imported it before we did.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # More are slower, and spin.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])


def _completed(spec: EmbedderSpec) -> EmbedderSpec:
    """Fills in the spec's missing fields, except for the pooling, which depends on the graph's outputs."""
    spec = replace(spec, name=full_name(spec.name))
    if spec.name == DEFAULT_EMBEDDER.name:
        spec = spec.filled_from(DEFAULT_EMBEDDER)
    if spec.onnx_file is None:
        spec = replace(spec, onnx_file=model_files.find_onnx_file(spec.name))
    if spec.query_prefix is None or spec.passage_prefix is None:
        query, passage = model_files.prefixes(spec.name)
        spec = spec.filled_from(EmbedderSpec(spec.name, query_prefix=query, passage_prefix=passage))
    return spec


def full_name(name: str) -> str:
    """A folder's absolute path, or a hub name as it is."""
    return str(folder.resolve()) if (folder := Path(name).expanduser()).is_dir() else name


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _running(graph: Path) -> Iterator[None]:
    with native_call():
        try:
            yield
        except Exception as error:  # onnxruntime's errors share no base class.
            raise InvalidInput(
                f"{graph} does not run as a text embedding model ({type(error).__name__}). Name another."
            ) from error
