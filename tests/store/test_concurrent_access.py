"""The public interface on a file that other processes use, in both modes."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from library_of_context import LibraryOfContext, StorageError
from library_of_context.store.connection import Store
from support.indexing import WordEmbedder
from support.processes import running

WRITER = """
import sys
from library_of_context import LibraryOfContext
with LibraryOfContext(sys.argv[1]) as library, library.open_context_governor("shared") as context:
    for n in range(200):
        context.record("user", f"writer {sys.argv[2]} event {n}")
"""


def test_four_writers_and_a_long_reader_lose_nothing(library, tmp_path):
    path = tmp_path / "library.sqlite"
    with closing(Store(path)) as store, store.reading() as db, ExitStack() as stack:
        assert db.execute("SELECT count(*) FROM records").get == 0
        writers = [
            stack.enter_context(running(sys.executable, "-c", WRITER, path, n, stderr=subprocess.PIPE))
            for n in range(4)
        ]
        assert [(writer.stderr.read(), writer.wait()) for writer in writers] == [(b"", 0)] * 4

    texts = [event.text for event in library.open_context_governor("shared").history()]
    assert len(texts) == len(set(texts)) == 800


def test_watermarks_are_positions_in_the_thread(any_library):
    any_library.open_context_governor("another").record("user", "Elsewhere.")
    context = any_library.open_context_governor("ticket")
    for text in ("One.", "Two.", "Three."):
        context.record("user", text)

    assert context.flush(timeout=60)
    assert context.status()["watermarks"] == {"recorded": 3, "embedded": 3, "indexed": 3}


def test_keywords_recall_within_the_budget_when_there_is_no_model(tmp_path):
    with LibraryOfContext(tmp_path / "library.sqlite", embedder=str(tmp_path)) as library:
        context = library.open_context_governor("ticket", token_budget=1_000)
        context.record("user", "The staging database listens on port 5433.")
        for n in range(100):
            context.record("assistant" if n % 2 else "user", f"Remark {n} is about the weather, as ever.")

        request = context.prepare("Which port does the staging database use?")

        assert "5433" in str(request.messages)
        assert request.token_count <= 1_000
        assert not library.status()["healthy"]


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.unlink(),
        lambda path: path.rename(path.with_name("moved")),
        lambda path: shutil.move(shutil.copy(path, path.with_name("copy")), path),
        lambda path: path.with_name("library.sqlite-wal").unlink(),
        lambda path: path.with_name("library.sqlite-shm").unlink(),
    ],
    ids=["folder", "deleted", "moved", "replaced", "wal", "shm"],
)
def test_a_file_that_is_gone_takes_no_write_and_can_still_be_saved(tmp_path, harm):
    path = tmp_path / "data" / "library.sqlite"
    with LibraryOfContext(path, embedder=WordEmbedder()) as library:
        library.add("Kept.")
        assert library.flush()
        harm(path)

        with pytest.raises(StorageError, match="deleted, moved or replaced"):
            library.add("Lost.")
        assert "deleted, moved or replaced" in library.status()["problems"][0]
        library.backup(tmp_path / "saved.sqlite")

    with LibraryOfContext(tmp_path / "saved.sqlite", embedder=WordEmbedder()) as saved:
        assert [hit.text for hit in saved.search("kept lost")] == ["Kept."]


def test_a_change_of_folder_is_no_change_of_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with LibraryOfContext("library.sqlite", embedder=WordEmbedder()) as library:
        monkeypatch.chdir(tmp_path.parent)
        library.add("Kept.")
        assert library.flush()
