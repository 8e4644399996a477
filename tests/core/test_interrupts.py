"""A caught Ctrl-C leaves the library usable, wherever it lands, and even if its traceback is kept."""

import itertools
import signal
import sys
from contextlib import closing, suppress

import pytest

from library_of_context import LibraryOfContext
from library_of_context.core.process_forks import whole_import
from library_of_context.store.connection import Store
from support.indexing import insert

HOLD_SOMETHING = (
    *("contextlib.py", "threading.py", "interrupts.py", "process_forks.py", "connection.py"),
    *("lock.py", "indexes.py", "embedded.py", "model.py"),
)


class Lengths:
    """Holds no lock that an interrupt could leave taken."""

    name, dimensions = "lengths", 2

    def embed(self, texts):
        return [[1, len(text)] for text in texts]


def interrupted(call, moment):
    """Interrupts where Python does: as a function starts, or a built-in returns. Returns the error."""
    moments = itertools.count()

    def profile(frame, event, _):
        can_land = event in ("call", "c_return") and frame.f_code.co_filename.endswith(HOLD_SOMETHING)
        if can_land and next(moments) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        call()
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.setprofile(None)
    return None


@pytest.mark.parametrize("method", ["record", "search"])
def test_every_moment_of_a_call_can_be_interrupted(tmp_path, method):
    path = tmp_path / "library.sqlite"
    with (
        LibraryOfContext(path, embedder=Lengths()) as library,
        closing(Store(path, patience_seconds=20)) as neighbour,
    ):
        context = library.open_context_governor("thread", tokenizer=len)
        calls = {"record": lambda: context.record("user", "cut"), "search": lambda: library.search("word")}
        library.add("word")
        assert library.flush()
        calls[method]()
        kept = []
        while error := interrupted(calls[method], len(kept)):
            kept.append(error)
            with neighbour.writing():  # Another program can write, and so can this one.
                pass
            calls[method]()

        assert len(kept) > 50
        insert(neighbour, "last")
        assert "last" in [hit.text for hit in library.search("last", limit=1_000)]
        assert library.flush()
        neighbour.scrub()


def test_a_query_left_unfinished_keeps_no_old_snapshot(store):
    insert(store, "one", "two")
    with suppress(KeyboardInterrupt), store.reading() as db:
        rows = db.execute("SELECT seq FROM records")
        next(rows)
        raise KeyboardInterrupt

    with closing(Store(store.path)) as neighbour:
        insert(neighbour, "three")
    assert insert(store, "four") == [4]


def test_an_import_ends_before_ctrl_c_takes_effect():
    steps = []
    try:
        with whole_import():
            signal.raise_signal(signal.SIGINT)
            steps.append("ended")
    except KeyboardInterrupt:
        steps.append("interrupted")

    assert steps == ["ended", "interrupted"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
