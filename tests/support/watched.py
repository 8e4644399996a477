"""A process of the pipeline that logs everything, every field of every record, and whose model is faulty.

Run as a module, with ``dispatcher URL DATABASE`` or ``worker URL``. A worker that is given the database too
becomes another user, and checks that it cannot read it.
"""

import logging
import os
import sys
import threading
import time
from pathlib import Path

from library_of_context.store.connection import Store
from library_of_context.workers import heartbeats
from library_of_context.workers.dispatcher import Dispatcher
from library_of_context.workers.model import LibraryModel
from library_of_context.workers.worker import Worker
from support.indexing import WordEmbedder

NOBODY = 65_534


class Everything(logging.Formatter):
    def format(self, record):
        return f"{super().format(record)} {vars(record)}"


class Faulty(WordEmbedder):
    """Its errors quote the text. It always fails on "poison", and once on everything after "outage"."""

    def __init__(self):
        super().__init__(chokes_on=["poison"])
        self._outage = None

    def embed(self, texts):
        if self._outage is None and any("outage" in text for text in texts):
            self._outage = 2  # This call, and the test of whether the model is alive.
        self.down = bool(self._outage)
        if self.down:
            self._outage -= 1
        return super().embed(texts)


def main(role, url, database=None):
    handler = logging.StreamHandler()
    handler.setFormatter(Everything())
    logging.basicConfig(level=1, handlers=[handler])
    logging.getLogger("rq.worker").setLevel(1)
    if role == "dispatcher":
        store = Store(Path(database))
        return Dispatcher(store, url, LibraryModel(store, Faulty())).run(threading.Event())
    if database:
        # These import on first use, and the other user may not be able to read Python's own files.
        heartbeats.connect(url).ping()
        time.strptime("2000", "%Y")
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        assert not os.access(database, os.R_OK)
    return Worker(url, Faulty()).run(threading.Event())


if __name__ == "__main__":
    main(*sys.argv[1:])
