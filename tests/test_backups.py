"""Backing up, restoring and reindexing."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import closing

import apsw
import pytest

from library_of_context import Conflict, InvalidInput, LibraryOfContext, StorageError
from library_of_context.core import redis_names
from library_of_context.ops import backups
from library_of_context.store import reindexing
from library_of_context.store.connection import Store
from library_of_context.workers import indexing
from library_of_context.workers.flights import Flights
from support.commands import run_libctx
from support.indexing import WordEmbedder, insert, sentences


def opened(path):
    return LibraryOfContext(path, embedder=WordEmbedder())


def sql(path, statement):
    with closing(apsw.Connection(str(path))) as db:
        return db.execute(statement).fetchall()


def texts(path):
    return [text for (text,) in sql(path, "SELECT text FROM bodies ORDER BY record")]


def overwrite(path, offset, size):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * size)


def damage_a_table(path):
    [(page,)] = sql(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'bodies'")
    overwrite(path, (page - 1) * 4096, 4096)


@pytest.fixture
def backup(path):
    """It holds "early", and the library "late" as well."""
    with closing(Store(path)) as store:
        insert(store, "early")
        backups.back_up(store, path.with_name("backup"), replace=False)
        insert(store, "late")
    return path.with_name("backup")


def test_a_backup_among_writers_is_one_private_snapshot(path, tmp_path):
    stop, folder = threading.Event(), tmp_path / "backups"
    folder.mkdir()
    with opened(path) as library:
        insert(store := library._engine.store, "question", "answer")

        def write_pairs():
            while not stop.is_set():
                insert(store, "question", "answer")

        writer = threading.Thread(target=write_pairs)
        writer.start()
        try:
            reports = [library.backup(folder / str(n)) for n in range(5)]
        finally:
            stop.set()
            writer.join()

    assert sorted(os.listdir(folder)) == list("01234")
    assert reports[0].records < reports[-1].records
    for report in reports:
        assert texts(report.path) == ["question", "answer"] * (report.records // 2)
        assert sql(report.path, "PRAGMA journal_mode") == [("delete",)]
        assert os.stat(report.path).st_mode & 0o777 == 0o600


def test_a_backup_replaces_a_file_only_if_asked_and_a_library_never(path, tmp_path):
    letter, link = tmp_path / "letter", tmp_path / "link"
    letter.write_text("Dear diary")
    link.symlink_to(path)
    Store(tmp_path / "other").close()
    with opened(path) as library:
        library.add("kept")
        with pytest.raises(Conflict, match="--replace"):
            library.backup(letter)
        assert letter.read_text() == "Dear diary"
        for target in (path, link, f"{path}-wal", tmp_path, tmp_path / "other", tmp_path / "no" / "folder"):
            with pytest.raises((InvalidInput, Conflict, StorageError)):
                library.backup(target, replace=True)
        with pytest.raises(InvalidInput, match="remote"):
            LibraryOfContext._sharing(library._engine, "default").backup(tmp_path / "remote")
        library.backup(letter, replace=True)
    assert texts(letter) == texts(path) == ["kept"]


def test_a_damaged_library_does_not_replace_a_good_backup(path, backup):
    damage_a_table(path)

    run = run_libctx("backup", backup, "--db", path, "--replace")

    assert (run.returncode, "is damaged" in run.stderr) == (1, True)
    assert texts(backup) == ["early"]
    assert not list(path.parent.glob(".libctx-*"))


def test_a_restore_keeps_what_it_replaces_and_says_what_came_back(path, tmp_path):
    with opened(path) as library:
        secret = library.add("a secret")
        library.note("Early note.", source="test", basis="verified")
        library.set_project_folder(tmp_path)
        with library._engine.store.writing() as db:
            db.execute("INSERT INTO approvals SELECT namespace, 'make' FROM projects")
        library.backup(tmp_path / "backup")
        library.forget([secret.id])
        library.note("Late note.", source="test", basis="verified")

    done = json.loads(run_libctx("restore", tmp_path / "backup", "--db", path, "--json").stdout)

    assert not list(tmp_path.glob("*-wal")) + list(tmp_path.glob(".libctx-*"))
    assert (done["revived"], done["approvals_revoked"], done["problems"]) == ([secret.id], 1, [])
    assert texts(path) == ["a secret", "Early note."]
    assert texts(done["kept"]) == ["Early note.", "Late note."]
    assert sql(path, "SELECT * FROM approvals") == []
    [shelf] = tmp_path.glob("library.sqlite-shelves/*/*")
    assert ("Early" in shelf.read_text(), "Late" in shelf.read_text()) == (True, False)
    with opened(path) as library:
        assert library.status()["problems"] == []


@pytest.mark.parametrize("header_lost", [False, True])
def test_a_restore_refuses_a_library_that_is_open(path, backup, header_lost):
    with closing(Store(path)):
        if header_lost:  # In a process of its own, since closing the file here would drop our locks.
            subprocess.run(["dd", f"of={path}", "conv=notrunc"], input=b"?" * 99, check=True)
        before = sorted(os.listdir(path.parent))
        run = run_libctx("restore", backup, "--db", path)
        assert (run.returncode, "is open in another program" in run.stderr) == (1, True)
        assert sorted(os.listdir(path.parent)) == before


@pytest.mark.parametrize(
    "spoil",
    [
        damage_a_table,
        lambda p: os.truncate(p, 9_000),
        lambda p: os.truncate(p, 0),
        lambda p: overwrite(p, 0, 99),
    ],
)
def test_a_bad_backup_changes_nothing(path, backup, spoil):
    spoil(backup)
    before = sorted(os.listdir(path.parent))

    with pytest.raises(StorageError, match="backup"):
        backups.restore(backup, path, "")

    assert sorted(os.listdir(path.parent)) == before
    assert texts(path) == ["early", "late"]


@pytest.mark.parametrize(
    "spoil", [damage_a_table, lambda p: os.truncate(p, 9_000), lambda p: overwrite(p, 0, 99)]
)
def test_a_damaged_library_is_restored_and_kept(path, backup, spoil):
    spoil(path)
    size = path.stat().st_size

    done = backups.restore(backup, path, "")

    assert texts(path) == ["early"]
    assert os.stat(done.kept).st_size == size


@pytest.mark.parametrize("file_lost", [False, True])
def test_the_wal_of_a_crash_is_kept_and_never_replayed(path, backup, tmp_path, file_lost):
    crashed = tmp_path / "crashed"
    with closing(Store(path)) as store:
        insert(store, "only in the WAL")
        for suffix in ("-wal",) if file_lost else ("", "-wal"):
            shutil.copy(f"{path}{suffix}", f"{crashed}{suffix}")

    done = backups.restore(backup, crashed, "")

    assert texts(crashed) == ["early"]
    if file_lost:
        assert len(list(tmp_path.glob("crashed.replaced-*-wal"))) == 1
    else:
        assert texts(done.kept)[-1] == "only in the WAL"


def test_a_restore_leaves_other_files_alone(backup, tmp_path):
    (tmp_path / "letter").write_text("Dear diary, " * 100)
    sql(tmp_path / "accounts", "CREATE TABLE money (amount)")
    for name in ("letter", "accounts", "backup"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises((StorageError, InvalidInput)):
            backups.restore(backup, tmp_path / name, "")
        assert (tmp_path / name).read_bytes() == before


def test_work_from_before_a_restore_is_cleared_and_refused(path, tmp_path, redis_server):
    with opened(path) as library:
        model = library._engine.model.load()
    with closing(Store(path)) as store:
        insert(store, "early")
        job = indexing.lease(store, model.identity)
        backups.back_up(store, tmp_path / "backup", replace=False)
    Flights(redis_server.client, job.library).send(job)
    redis_server.client.xadd(redis_names.results(job.library), {"head": "stale"})

    backups.restore(tmp_path / "backup", path, redis_server.url)

    assert redis_server.client.keys() == []
    with closing(Store(path)) as store:
        assert indexing.has_work(store)
        with pytest.raises(InvalidInput, match="is for the library"):
            indexing.store_result(
                store, job.result(indexing.embed(model.embedder, job.texts), model.identity)
            )


def test_reindexing_mends_both_indexes_under_a_running_library(path):
    with opened(path) as library, closing(Store(path)) as store:
        insert(store, "zeppelin", *sentences(2 * reindexing.BATCH_PASSAGES))
        assert library.flush()
        sound = sql(path, "SELECT passage, data FROM vectors ORDER BY passage")
        with store.writing() as db:
            db.execute("DELETE FROM keywords WHERE rowid = 1; UPDATE vectors SET data = zeroblob(64)")
        library._engine.indexes.close()
        assert library.search("zeppelin")[0].text != "zeppelin"

        next(reindexing.rebuild(store))  # Interrupted after one batch.
        assert library.flush()
        with library._engine.indexes.using([1]) as (_, [index]):
            assert len(index.vectors) == library.status()["vectors"] == len(sound)

        assert list(reindexing.rebuild(store)) == [200, 400, 401]
        assert library.search("zeppelin")[0].text == "zeppelin"
        assert library.flush()
        assert sql(path, "SELECT passage, data FROM vectors ORDER BY passage") == sound


def test_the_doctor_sends_damaged_keywords_to_reindex(path, backup):
    sql(path, "UPDATE keywords_data SET block = x'ffffffff' WHERE id > 10")
    assert "Run `libctx reindex`" in run_libctx("doctor", "--db", path).stdout

    run = run_libctx("reindex", "--db", path)

    assert (run.returncode, run.stderr) == (0, "")
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert sql(path, "SELECT (SELECT count(*) FROM keywords), count(*) FROM vectors") == [(2, 2)]
