"""Folders to ingest, and a look at what became of them."""

import ctypes
import sys
from contextlib import contextmanager
from pathlib import Path


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def notes(sections: int, word: str = "plain") -> str:
    return "".join(f"# Section {n}\n\n" + f"A {word} line of {n}.\n" * 50 + "\n" for n in range(sections))


def label(record, key: str) -> str:
    return next(found.partition(":")[2] for found in record.labels if found.startswith(f"{key}:"))


def current_parts(library, path: str | None = None) -> list:
    """Straight from the file, in order, so that no listing can hide a stray part."""
    with library.engine.store.reading() as db:
        ids = list(
            db.execute("SELECT id FROM records WHERE kind = 'part' AND state = 'current' ORDER BY seq")
        )
    parts = [library.read(part) for (part,) in ids]
    parts.sort(key=lambda part: (label(part, "file_path"), int(label(part, "chunk_index"))))
    return [part for part in parts if path is None or f"file_path:{path}" in part.labels]


def text_of(library, path: str) -> str:
    return "".join(part.text for part in current_parts(library, path))


def log_of(library) -> bytes:
    """The write-ahead log, which every commit changes."""
    return Path(f"{library.status()['path']}-wal").read_bytes()


@contextmanager
def file_permissions_enforced():
    """Root can read anything, so on Linux this thread does without its capabilities during the block."""
    if sys.platform != "linux":
        yield
        return
    libc = ctypes.CDLL(None)
    header, held = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()  # See capget(2).
    assert libc.capget(header, held) == 0
    none_in_effect = (ctypes.c_uint32 * 6)(0, held[1], held[2], 0, held[4], held[5])
    assert libc.capset(header, none_in_effect) == 0
    try:
        yield
    finally:
        assert libc.capset(header, held) == 0
