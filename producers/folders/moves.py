"""Recognises renamed files and moved folders, and gives their records the new paths.

A file has moved if its bytes appear under a new path and its old path is gone. If that shows that a whole
folder has moved, its other files follow, so that one which was also edited is still the same file.
"""

import os
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from library_of_context.producers.folders import versions, writer
from library_of_context.producers.folders.files import FoundFile, Root, is_unmounted, path_of, spelt
from library_of_context.store import folders
from library_of_context.store.connection import Store
from library_of_context.store.folders import StoredFile

MOVES_PER_COMMIT = 256


@dataclass(frozen=True, slots=True)
class Moves:
    store: Store
    namespace: int
    root: Root
    labels: Sequence[str]

    def follow(self, unknown: Sequence[FoundFile]) -> set[str]:
        """Moves stored files to these files' paths. Returns the names to which one was moved."""
        moves = dict(self._same_bytes(unknown))
        by_key = {self.root.key_of(each.name): each for each in unknown}
        if self.root.path == self.root.folder:
            self._add_followers(moves, by_key)
        moved, pairs = set[str](), list(moves.items())
        for start in range(0, len(pairs), MOVES_PER_COMMIT):
            moved.update(self._write(pairs[start : start + MOVES_PER_COMMIT], by_key))
        return moved

    def _same_bytes(self, unknown: Sequence[FoundFile]) -> Iterator[tuple[str, StoredFile]]:
        """Each new key, with the file that had its bytes. All empty files are alike, and prove nothing."""
        keys = defaultdict(list)
        for found in unknown:
            with self.store.connection() as db:
                is_possible = folders.any_of_size(db, self.namespace, size := found.status.st_size)
            if size and is_possible:
                with suppress(OSError):  # It is refused when it is read.
                    keys[size, versions.hash_of_bytes(found)].append(self.root.key_of(found.name))
        for content, new_keys in keys.items():
            with self.store.connection() as db:
                stored = folders.with_bytes(db, self.namespace, *content)
            yield from _paired(new_keys, [file for file in stored if self._may_have_moved(file)])

    def _add_followers(self, moves: dict[str, StoredFile], unknown: dict[str, FoundFile]) -> None:
        """Adds to ``moves`` the other files of each folder that has moved."""
        together = defaultdict(list)
        for key, file in moves.items():
            for pair in _folder_moves(file, key):
                together[pair].append((file, unknown[key]))
        taken = {file.seq for file in moves.values()}
        for (old, new), matched in sorted(together.items(), key=lambda item: -len(item[1])):
            if not new.startswith(self.root.prefix):
                continue
            with self.store.reading() as db:
                files = folders.files_under(db, self.namespace, old)
                targets = [(new + file.key.removeprefix(old), file) for file in files]
            if not _is_one_folder(matched, [key in unknown for key, file in targets if _is_evidence(file)]):
                continue
            whole = not os.path.lexists(path_of(old))
            for key, file in targets:
                is_free = file.seq not in taken and key not in moves
                if is_free and (whole or key in unknown) and self._may_have_moved(file):
                    moves[key] = file
                    taken.add(file.seq)

    def _may_have_moved(self, file: StoredFile) -> bool:
        is_gone = not os.path.lexists(path_of(file.key)) and not is_unmounted(file.details)
        return is_gone and is_within_reach(file, self.root, self.labels)

    def _write(self, moves: Sequence[tuple[str, StoredFile]], found_keys: Container[str]) -> list[str]:
        """The relative path is left as it was, so that the run then sees which headings have changed."""
        root, moved = self.root, []
        with self.store.writing() as db:
            for key, seen in moves:
                files = [
                    file for file in folders.files_at(db, self.namespace, seen.key) if file.seq == seen.seq
                ]
                if not files or folders.files_at(db, self.namespace, key):  # Another run was faster.
                    continue
                name = root.name_of(key)
                details = files[0].details | {"root": root.key, "mount": root.mount_of(name)}
                folders.rename_file(db, files[0], key, spelt(path_of(key)), details)
                folders.link_to_folder(db, files[0], writer.folder_of(db, self.namespace, root))
                if key in found_keys:  # The others are then missing, and were not stored by this run.
                    folders.mark_stored(db, files[0].id)
                moved.append(name)
        return moved


def is_within_reach(file: StoredFile, root: Root, labels: Sequence[str]) -> bool:
    """Whether a run over this root may find the file again under another name."""
    return file.key.startswith(root.prefix) or not labels_conflict(file, labels)


def labels_conflict(file: StoredFile, labels: Sequence[str]) -> bool:
    """Equal files under different labels, such as two clients' copies of a form, are not one file."""
    return bool(labels and file.details["labels"]) and file.details["labels"] != list(labels)


def _is_one_folder(matched: Sequence[tuple[StoredFile, FoundFile]], reappears: Sequence[bool]) -> bool:
    """Whether a new folder is an old one that has moved.

    ``matched`` are the files with the same bytes in both. ``reappears`` says, for each file of the old one,
    whether the new one has that name. Unrelated folders can share a few files, such as a licence, but only a
    move keeps a file's time.
    """
    kept_time = any(found.status.st_mtime_ns // 1000 <= file.at_micros for file, found in matched)
    return 2 * len(matched) > len(reappears) or (kept_time and 2 * sum(reappears) >= len(reappears))


def _is_evidence(file: StoredFile) -> bool:
    """Whether a move of its folder would have taken it along, with bytes that tell it from other files."""
    return file.current and file.details["size"] > 0 and not file.details.get("missing")


def _paired(keys: list[str], files: list[StoredFile]) -> Iterator[tuple[str, StoredFile]]:
    """Pairs new keys with files that all have the same bytes. Paths that end alike are paired first."""
    files = sorted(files, key=lambda file: file.current)  # The last is taken first.
    for depth in range(max(key.count("/") for key in keys) if files else -1, -1, -1):
        by_ending, unpaired = defaultdict(list), []
        for file in files:
            by_ending[tuple(file.key.split("/")[::-1][:depth])].append(file)
        for key in keys:
            if alike := by_ending[tuple(key.split("/")[::-1][:depth])]:
                yield key, alike.pop()
            else:
                unpaired.append(key)
        left = {file.seq for alike in by_ending.values() for file in alike}
        keys, files = unpaired, [file for file in files if file.seq in left]


def _folder_moves(file: StoredFile, key: str) -> Iterator[tuple[str, str]]:
    """Each move of a folder that would take the file to this key, as the old prefix and the new."""
    old, new = file.key.split("/"), key.split("/")
    while old.pop() == new.pop() and (prefix := "/".join(old) + "/").startswith(file.details["root"]):
        yield prefix, "/".join(new) + "/"
