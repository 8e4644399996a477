"""Backing up, restoring and reindexing."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from subprocess import PIPE

import apsw
import pytest

from library_of_context import Conflict, InvalidInput, LibraryOfContext, StorageError
from library_of_context.core import redis_names
from library_of_context.interfaces.library import LibraryView
from library_of_context.interfaces.operations import Access
from library_of_context.ops import backups
from library_of_context.store import keywords, reindex
from library_of_context.store.connection import Store
from library_of_context.workers import jobs
from library_of_context.workers.inflight_jobs import InflightJobs
from support.commands import LIBCTX, run_libctx
from support.indexing import WordEmbedder, insert, sentences
from support.processes import eventually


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
        insert(store := library.engine.store, "question", "answer")

        def write_pairs():
            while not stop.is_set():
                insert(store, "question", "answer")

        writer = threading.Thread(target=write_pairs)
        writer.start()
        try:
            reports = [library.backup(folder / "0")]
            eventually(lambda: library.status()["watermarks"]["recorded"] > reports[0].records)
            reports += [library.backup(folder / str(n)) for n in range(1, 5)]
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
            LibraryView(library.engine, "default", Access.FILES).backup(tmp_path / "remote")
        library.backup(letter, replace=True)
    assert texts(letter) == texts(path) == ["kept"]


def test_a_damaged_library_does_not_replace_a_good_backup(path, backup):
    damage_a_table(path)

    run = run_libctx("backup", backup, "--db", path, "--replace")

    assert (run.returncode, "is damaged" in run.stderr) == (1, True)
    assert texts(backup) == ["early"]
    assert not list(path.parent.glob(".libctx-*"))


def test_a_restore_keeps_what_it_replaces_and_revives_only_if_asked(path, tmp_path):
    with opened(path) as library:
        secret = library.add("a secret")
        library.note("Early note.", source="test", basis="verified")
        library.set_project_folder(tmp_path)
        with library.engine.store.writing() as db:
            db.execute("INSERT INTO approvals SELECT namespace, 'make' FROM projects")
        library.backup(tmp_path / "backup")
        library.forget([secret.id])
        library.note("Late note.", source="test", basis="verified")

    done = json.loads(run_libctx("restore", tmp_path / "backup", "--db", path, "--revive", "--json").stdout)

    assert not list(tmp_path.glob("*-wal")) + list(tmp_path.glob(".libctx-*"))
    assert (done["revived"], done["approvals_revoked"], done["problems"]) == ([secret.id], 1, [])
    assert texts(path) == ["a secret", "Early note."]
    assert texts(done["kept"]) == ["Early note.", "Late note."]
    assert sql(path, "SELECT * FROM approvals") == []
    [shelf] = tmp_path.glob("library.sqlite-shelves/*/*")
    assert ("Early" in shelf.read_text(), "Late" in shelf.read_text()) == (True, False)
    with opened(path) as library:
        assert library.status()["problems"] == []


WORD = "zqxjkvw"


def holding_the_word(folder):
    return [file.name for file in folder.rglob("*") if file.is_file() and WORD.encode() in file.read_bytes()]


@pytest.fixture
def elsewhere(tmp_path_factory):
    return tmp_path_factory.mktemp("elsewhere")


def test_a_restore_erases_again_what_was_erased_since_the_backup(path, tmp_path, elsewhere):
    with opened(path) as library:
        library.add("Harmless.")
        note = library.note(f"The code is {WORD}.", source="test", basis="verified")
        library.open_context_governor(WORD).prepare(WORD, system_prompt=WORD, event_id=WORD)
        library.backup(elsewhere / "backup")
        library.forget([note.id])
        library.forget(threads=[WORD])

    run = run_libctx("restore", elsewhere / "backup", "--db", path)

    assert "are erased again: 2." in run.stdout
    assert texts(path) == ["Harmless."]
    assert holding_the_word(tmp_path) == []


def test_a_restore_does_not_bring_back_the_prompts_that_retention_erased(path, tmp_path, elsewhere):
    with opened(path) as library:
        chat = library.open_context_governor("chat")
        chat.prepare("Hello.", system_prompt=WORD, ephemeral=WORD)
        chat.commit("Good day.")
        kept_from = datetime.now(UTC)
        chat.prepare("Are you open?", system_prompt="Be brief.")
        library.backup(elsewhere / "backup")
        library.forget(before=kept_from)

    backups.restore(elsewhere / "backup", path, "")

    assert holding_the_word(tmp_path) == []
    with opened(path) as library:
        assert library.open_context_governor("chat").history()[-1].text == "Are you open?"


def test_an_erasure_outlasts_the_restore_of_a_backup_from_before_the_record(
    path, backup, tmp_path, elsewhere
):
    with opened(path) as library:
        secret = library.add(WORD)
        library.backup(elsewhere / "later")
        library.export(elsewhere / "export")
        library.forget([secret.id])

    assert backups.restore(backup, path, "").erased_again == []
    assert backups.restore(elsewhere / "later", path, "").erased_again == [secret.id]
    backups.restore(backup, path, "")
    with opened(path) as library:
        assert library.import_(elsewhere / "export").erased == 1
    assert holding_the_word(tmp_path) == []


def test_a_restore_with_no_library_says_that_it_cannot_know_what_was_erased(backup, elsewhere):
    assert "If anything was, it is back" in run_libctx("restore", backup, "--db", elsewhere / "new").stdout


def test_forgetting_reaches_the_library_that_a_restore_kept(path, tmp_path, elsewhere):
    with opened(path) as library:
        note = library.note(f"The code is {WORD}.", source="test", basis="verified")
        library.backup(elsewhere / "backup")
        library.promote(library.open_context_governor("late").record("user", WORD).id, thread_id="late")
        library.add("Only in the kept one.")
    kept = backups.restore(elsewhere / "backup", path, "").kept

    with opened(path) as library:
        assert library.forget([note.id], dry_run=True).kept_libraries == [kept]
        assert library.forget([note.id]).leftovers == library.forget(threads=["late"]).leftovers == []

    assert holding_the_word(tmp_path) == []
    backups.restore(Path(kept), path, "")
    assert texts(path) == ["Only in the kept one."]


@pytest.mark.parametrize("spoil", [damage_a_table, lambda p: overwrite(p, 0, 99)])
def test_a_damaged_library_that_a_restore_kept_is_a_leftover(path, backup, spoil):
    spoil(path)
    kept = Path(backups.restore(backup, path, "").kept)
    before = kept.read_bytes()
    with opened(path) as library:
        [leftover] = library.forget(everything=True).leftovers
        assert (str(kept) in leftover, kept.read_bytes()) == (True, before)
        kept.unlink()
        assert library.forget(everything=True).leftovers == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_draft_of_a_stopped_restore_does_not_outlive_an_erasure(path, backup, tmp_path, stop):
    with closing(apsw.Connection(str(backup))) as blocker:
        blocker.execute("BEGIN EXCLUSIVE")  # The restore makes its draft, and then waits for the backup.
        with subprocess.Popen([*LIBCTX, "restore", backup, "--db", path]) as restoring:
            eventually(lambda: list(tmp_path.glob(".libctx-draft-*")))
            restoring.send_signal(stop)
            blocker.execute("ROLLBACK")

    assert bool(list(tmp_path.glob("*-draft-*"))) == (stop == signal.SIGKILL)
    with opened(path) as library:
        assert library.forget(everything=True).leftovers == []
    assert list(tmp_path.glob("*-draft-*")) == []


def test_a_draft_in_any_folder_is_a_leftover_while_its_writer_lives_and_is_removed_after(path, elsewhere):
    program = f"""
        from pathlib import Path
        from library_of_context.core import drafts
        with drafts.beside(Path({str(elsewhere / "export")!r}), Path({str(path)!r})) as draft:
            print(draft, flush=True)
            input()
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    with opened(path) as library, subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as writer:
        draft = writer.stdout.readline().strip()
        [leftover] = library.forget(everything=True).leftovers
        assert (draft in leftover, os.path.exists(draft)) == (True, True)
        writer.kill()
        writer.wait()
        assert library.forget(everything=True).leftovers == os.listdir(elsewhere) == []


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
        model = library.engine.model.load()
    with closing(Store(path)) as store:
        insert(store, "early")
        job = jobs.lease(store, model.identity)
        backups.back_up(store, tmp_path / "backup", replace=False)
    InflightJobs(redis_server.client, job.library).send(job)
    redis_server.client.xadd(redis_names.results(job.library), {"head": "stale"})

    backups.restore(tmp_path / "backup", path, redis_server.url)

    assert redis_server.client.keys() == []
    with closing(Store(path)) as store:
        assert jobs.has_work(store)
        with pytest.raises(InvalidInput, match="is for the library"):
            jobs.store_result(store, job.result(jobs.embed(model.embedder, job.texts), model.identity))


def test_reindexing_mends_both_indexes_under_a_running_library(path):
    with opened(path) as library, closing(Store(path)) as store:
        insert(store, "zeppelin", *sentences(2 * reindex.BATCH_PASSAGES))
        assert library.flush()
        sound = sql(path, "SELECT passage, data FROM vectors ORDER BY passage")
        with store.writing() as db:
            db.execute(
                "DELETE FROM staged_keywords WHERE passage = 1; UPDATE vectors SET data = zeroblob(64)"
            )
        library.engine.indexes.close()
        assert library.search("zeppelin")[0].text != "zeppelin"

        next(reindex.rebuild(store))  # Interrupted after one batch.
        assert library.flush()
        with library.engine.indexes.using([1]) as (_, [index]):
            assert len(index.vectors) == library.status()["vectors"] == len(sound)

        assert list(reindex.rebuild(store)) == [200, 400, 401]
        assert library.search("zeppelin")[0].text == "zeppelin"
        assert library.flush()
        assert sql(path, "SELECT passage, data FROM vectors ORDER BY passage") == sound


def test_the_doctor_sends_damaged_keywords_to_reindex(path, backup):
    with closing(Store(path)) as store:
        keywords.move_staged(store, 1, 0)  # As in a large namespace.
    sql(path, "UPDATE keywords_data SET block = x'ffffffff' WHERE id > 10")
    assert "Run `libctx reindex`" in run_libctx("doctor", "--db", path).stdout

    run = run_libctx("reindex", "--db", path)

    assert (run.returncode, run.stderr) == (0, "")
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert sql(path, "SELECT (SELECT count(*) FROM keywords), count(*) FROM vectors") == [(2, 2)]
