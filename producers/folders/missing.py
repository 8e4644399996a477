"""Stored files that a run did not find. Each is kept with a warning, or retired."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from library_of_context.producers.folders.files import Root, is_unmounted, path_of
from library_of_context.producers.folders.moves import labels_conflict
from library_of_context.store import folders, namespaces
from library_of_context.store.connection import Connection, Store
from library_of_context.store.folders import StoredFile

FILES_PER_COMMIT = 256


def find(
    db: Connection,
    namespace: int,
    root: Root,
    seen: Collection[str],
    refused: Collection[str],
    since_micros: int,
) -> list[StoredFile]:
    """The current files that a run over a folder, begun at ``since_micros``, should have seen and did not."""

    def was_expected(name: str, file: StoredFile) -> bool:
        if any(str(parent) in refused for parent in PurePosixPath(name).parents):
            return False
        owner = file.details["root"]
        is_ours = owner == root.key or root.lies_within(owner)
        if is_ours and file.stored_micros < since_micros:
            return True
        # Another run has just stored it, or it was ingested on its own from a place that this walk skips.
        return not os.path.lexists(root.folder / name)

    return [
        file
        for key in folders.current_keys_under(db, namespace, root.prefix)
        if (name := root.name_of(key)) not in seen
        for file in folders.files_at(db, namespace, key)
        if file.current and was_expected(name, file)
    ]


@dataclass(frozen=True, slots=True)
class Departures:
    store: Store
    namespace: int
    prune: bool

    def settle(self, files: Sequence[StoredFile]) -> list[str]:
        """Marks or retires missing files, and returns the keys of the retired. No change costs no write."""
        due = [
            file.key
            for file in files
            if (self._must_go(file) or not file.details.get("missing")) and not is_unmounted(file.details)
        ]
        retired = set()
        for start in range(0, len(due), FILES_PER_COMMIT):
            with self.store.writing() as db:
                for key in due[start : start + FILES_PER_COMMIT]:
                    for file in folders.files_at(db, self.namespace, key):
                        if file.current and (self._must_go(file) or self._has_copy(db, file)):
                            folders.retire_file(db, file)
                            retired.add(key)
                        elif file.current:
                            folders.mark_stale(db, file, "missing")
        return list(retired)

    def _must_go(self, file: StoredFile) -> bool:
        """A file that is still there was skipped on purpose, so it must stop reaching requests."""
        return self.prune or os.path.lexists(path_of(file.key))

    def _has_copy(self, db: Connection, file: StoredFile) -> bool:
        """Whether its bytes are served from another path, as after a move by copying and deleting."""
        size, sha256, labels = (file.details[name] for name in ("size", "bytes_sha256", "labels"))
        return size > 0 and any(
            other.current and not labels_conflict(other, labels) and os.path.lexists(path_of(other.key))
            for other in folders.with_bytes(db, self.namespace, size, sha256)
        )


def mark_all_at(store: Store, namespace: str, gone: Path) -> None:
    """For a file or folder that was given to ``ingest``, and no longer exists."""
    key = Path(os.path.realpath(gone)).as_uri()
    with store.reading() as db:
        if (own := namespaces.find(db, namespace)) is None:
            return
        files = [*folders.files_at(db, own, key), *folders.files_under(db, own, f"{key}/")]
    Departures(store, own, prune=False).settle([file for file in files if file.current])
