"""Loads the library's embedding model in one process. Vectors of two models are never mixed.

Whatever goes wrong with the model, callers get ``None`` and go on with keywords; ``problem`` says why.
"""

import logging
import os
import time
from dataclasses import dataclass, replace
from typing import TypeAlias

from library_of_context.core.errors import Conflict, InvalidInput, LibraryError, StorageError
from library_of_context.core.process_forks import (
    BackgroundThread,
    fork_delayed,
    fork_safe_lock,
    whole_import,
)
from library_of_context.core.validation import check_count, check_name, shown
from library_of_context.store import vectors
from library_of_context.store.connection import Store
from library_of_context.text.embedding import (
    DEFAULT_EMBEDDER,
    Embedder,
    EmbedderSpec,
    ModelIdentity,
    OnnxEmbedder,
    Vectors,
    full_name,
    unit_rows,
)

EmbedderChoice: TypeAlias = str | os.PathLike[str] | EmbedderSpec | Embedder | None

RETRY_SECONDS = 60

log = logging.getLogger(__name__)

_last_loaded: dict[EmbedderSpec, OnnxEmbedder] = {}
"""The hub model that was loaded last, by its spec as given and as completed. It outlasts its library, since
a program may open and close one for each web request. A folder's model is not kept: its files may change."""


@dataclass(frozen=True, slots=True)
class LoadedModel:
    embedder: Embedder
    identity: ModelIdentity
    generation: int


@dataclass(frozen=True, slots=True)
class _Failure:
    problem: str
    generation: int
    retry_at: float


class LibraryModel:
    """Loads on first use, from any thread, and follows a switch that another process makes."""

    def __init__(self, store: Store, choice: EmbedderChoice = None) -> None:
        self.choice = check_embedder(choice)
        self._store = store
        self._state: LoadedModel | _Failure | None = None
        self._loading = fork_safe_lock()
        self._retries = BackgroundThread("libctx-model")
        self._warned: str | None = None

    @property
    def problem(self) -> str | None:
        """Why the last attempt to load failed. Asking loads nothing."""
        state = self._state
        return state.problem if isinstance(state, _Failure) else None

    def load(self) -> LoadedModel | None:
        """The model, or ``None`` if it failed. The first call waits for it; retries run in the background."""
        with self._store.connection() as db:
            generation = vectors.generation(db)
        state = self._state
        if state is None or state.generation < generation:
            with fork_delayed(), self._loading:
                if (state := self._state) is None or state.generation < generation:
                    state = self._state = self._attempt(generation)
        if isinstance(state, LoadedModel):
            return state
        if time.monotonic() > state.retry_at:
            self._retries.start(lambda: self._retry(state, generation))
        return None

    def embed_query(self, text: str) -> "Vectors | None":
        """A float32 vector of unit length."""
        if (model := self.load()) is None:
            return None
        try:
            if isinstance(model.embedder, OnnxEmbedder):
                return model.embedder.embed_query(text)
            return unit_rows(model.embedder.embed([text]), 1, model.identity.dimensions).ravel()
        except Exception as error:  # A caller's own embedder can raise anything.
            self._warn(f"The embedder {model.identity.name!r} failed on a query ({type(error).__name__}).")
            return None

    def switch(self, choice: EmbedderChoice) -> int:
        """Rebuild all vectors with this model, if it loads. Returns how many records are queued."""
        checked = check_embedder(choice)
        with fork_delayed(), self._loading:
            embedder = open_embedder(checked or DEFAULT_EMBEDDER)
            identity = ModelIdentity.of(embedder)
            with self._store.writing() as db:
                queued = vectors.switch_model(db, identity)
                generation = vectors.generation(db)
            self.choice, self._state = checked, LoadedModel(embedder, identity, generation)
        return queued

    def _retry(self, failure: _Failure, generation: int) -> None:
        with fork_delayed(), self._loading:
            if self._state is failure:
                self._state = self._attempt(generation)

    def _attempt(self, generation: int) -> LoadedModel | _Failure:
        try:
            return self._open()
        except StorageError as error:  # Not the model's fault, so there is no reason to pause.
            return _Failure(str(error), generation, retry_at=0)
        except LibraryError as error:
            self._warn(str(error))
            return _Failure(str(error), generation, time.monotonic() + RETRY_SECONDS)

    def _open(self) -> LoadedModel:
        with self._store.reading() as db:
            recorded, generation = vectors.model(db), vectors.generation(db)
        embedder = open_embedder(self._wanted(recorded))
        identity = ModelIdentity.of(embedder)
        if recorded is None:
            with self._store.writing() as db:
                vectors.adopt_model(db, identity)
                recorded, generation = vectors.model(db) or identity, vectors.generation(db)
        if identity.fingerprint != recorded.fingerprint:
            if not isinstance(embedder, OnnxEmbedder) or embedder.graph_fingerprint != recorded.fingerprint:
                raise Conflict(
                    f"The library's vectors come from {recorded}, but this process has {identity}. "
                    "Use the first, or switch the library over with `libctx embedder NAME`."
                )
            with self._store.writing() as db:
                vectors.adopt_model(db, identity, in_place_of=recorded)
        return LoadedModel(embedder, identity, generation)

    def _wanted(self, recorded: ModelIdentity | None) -> str | EmbedderSpec | Embedder:
        if recorded is None:
            return self.choice or DEFAULT_EMBEDDER
        if self.choice is not None and self.choice != recorded.name:
            spec = EmbedderSpec(self.choice) if isinstance(self.choice, str) else self.choice
            if isinstance(spec, EmbedderSpec) and recorded.spec and full_name(spec.name) == recorded.name:
                # What the caller leaves open is as it was when the stored vectors were made.
                return replace(spec, name=recorded.name).filled_from(recorded.spec)
            return self.choice
        if recorded.spec is None:
            raise Conflict(
                f"The library's vectors come from a Python object, {recorded}. "
                "Pass it as embedder=, or switch the library over with `libctx embedder NAME`."
            )
        return recorded.spec

    def _warn(self, problem: str) -> None:
        if problem != self._warned:
            self._warned = problem
            log.warning("Recall uses keywords only. %s", problem, extra={"action": "model_unusable"})


def check_embedder(choice: EmbedderChoice) -> str | EmbedderSpec | Embedder | None:
    if choice is None or isinstance(choice, EmbedderSpec):
        return choice
    if isinstance(choice, str | os.PathLike):
        return check_name(os.fspath(choice), "embedder")
    if not isinstance(choice, Embedder):
        raise InvalidInput(
            f"embedder is {shown(choice)}; pass a hub name, a folder, an EmbedderSpec, "
            "or an object with name, dimensions and embed(texts)."
        )
    check_name(choice.name, "The embedder's name")
    check_count(choice.dimensions, "The embedder's dimensions", 1, 65_536)
    return choice


def open_embedder(choice: str | EmbedderSpec | Embedder) -> Embedder:
    with whole_import():
        import numpy  # noqa: F401  Every use of an embedder needs it.

    if isinstance(choice, str):
        choice = EmbedderSpec(choice)
    if not isinstance(choice, EmbedderSpec):
        return choice
    if (embedder := _last_loaded.get(choice)) is None:
        embedder = OnnxEmbedder(choice)
        if not os.path.isabs(embedder.spec.name):
            _last_loaded.clear()
            _last_loaded.update({choice: embedder, embedder.spec: embedder})
    return embedder
