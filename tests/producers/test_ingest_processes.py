"""Ingest from the command line, on the socket, under honcho, and killed."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from library_of_context import InvalidInput, LibraryOfContext, connect
from support.commands import ROOT, run_libctx
from support.folders import notes, text_of, write
from support.pages import code_blocks
from support.processes import eventually, libctx, running
from support.serving import serving

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Signals and the socket need POSIX.")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_DB", str(tmp_path / "library.sqlite"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return write(tmp_path / "contracts", {"terms.md": "# Ending\n\nThe notice period is 90 days.\n"})


@pytest.fixture
def no_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_REDIS_URL", f"unix://{tmp_path}/absent.sock")


def test_the_pages_commands_run_and_ingest_finishes_embedding(folder):
    (folder / "odd\x1b[2J.bin").write_bytes(bytes(range(256)))
    shell = subprocess.run(
        ["sh", "-ec", code_blocks("docs/documents.md", "sh")[0]], capture_output=True, text=True
    )

    assert shell.returncode == 0, shell.stderr
    assert shell.stdout.startswith(
        "seen 2, converted 0, unchanged 0, new 1, edited 0, restored 0, missing 0, refused 1, parts 1\n"
        "refused odd\\x1b[2J.bin: "
    )
    assert "90 days" in shell.stdout

    (folder / "terms.md").rename(folder / "moved.md")
    report = json.loads(run_libctx("ingest", folder, "--prune", "--json").stdout)
    assert (report["moved"], report["pruned"]) == (["moved.md"], [])
    assert json.loads(run_libctx("status", "--json").stdout)["queue"]["depth"] == 0


@pytest.mark.usefixtures("no_workers")
def test_the_socket_ingests_but_prunes_only_if_allowed_and_the_port_reads_no_path(folder, tmp_path):
    with serving(tmp_path / "library.sqlite", "--port", 0) as governor, connect() as remote:
        token = Path(f"{governor.socket}.token").read_text()
        on_port = httpx.post(
            f"{governor.addresses['Port']}/library/ingest",
            json={"path": str(folder)},
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
        )
        assert on_port.status_code == 400
        assert "the port opens no files" in on_port.json()["message"]
        with pytest.raises(InvalidInput, match="--allow-erase"):
            remote.ingest(folder, prune=True)
        os.chdir(folder)
        assert remote.ingest(".").new == ["terms.md"]

    (write(folder, {"other.md": "Other text."}) / "terms.md").unlink()
    with serving(tmp_path / "library.sqlite", "--allow-erase"), connect() as remote:
        assert remote.ingest(folder, prune=True).pruned == ["terms.md"]


@pytest.mark.usefixtures("no_workers")
def test_a_kill_while_an_edit_is_written_leaves_one_version_whole(folder, tmp_path):
    old, new = notes(20, "old"), notes(3_000, "new")
    with LibraryOfContext() as library:
        library.ingest(write(folder, {"big.md": old}))
    write(folder, {"big.md": new})
    log = tmp_path / "library.sqlite-wal"

    # The edit outgrows SQLite's cache, so it spills into the log well before it commits.
    with libctx("ingest", folder) as process:
        eventually(lambda: process.poll() is not None or (log.exists() and log.stat().st_size > 2**17))

    with LibraryOfContext() as library:
        assert text_of(library, "big.md") in (old, new)
        library.ingest(folder)
        assert text_of(library, "big.md") == new


@pytest.mark.usefixtures("no_workers")
def test_a_watch_follows_edits_outlives_its_folder_and_stops_on_sigterm(folder, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with libctx("ingest", folder, "--watch", "--prune", "--json", **pipes) as watch:
        assert json.loads(watch.stdout.readline())["new"] == ["terms.md"]
        away = folder.rename(tmp_path / "away")
        assert "Still watching" in watch.stderr.readline()
        write(away, {"terms.md": "Now 30 days.", "two  spaces.md": "New."}).rename(folder)
        report = json.loads(watch.stdout.readline())
        watch.terminate()

        assert (report["edited"], report["new"], report["pruned"]) == (["terms.md"], ["two  spaces.md"], [])
        assert (watch.wait(), watch.stderr.read()) == (0, "")


def test_the_pages_procfile_line_runs_under_honcho(folder, tmp_path, monkeypatch, redis_url):
    monkeypatch.setenv("FOLDER", str(folder))
    monkeypatch.setenv("LIBRARY_OF_CONTEXT_REDIS_URL", redis_url)
    with Path(shutil.copy(ROOT / "Procfile", tmp_path)).open("a") as procfile:
        procfile.write(code_blocks("docs/documents.md", "procfile")[0])
    log = tmp_path / "honcho.log"

    with log.open("w") as output, running("honcho", "start", "watch", stdout=output) as honcho:
        try:
            eventually(lambda: "new 1" in log.read_text() or honcho.poll() is not None)
        finally:
            honcho.send_signal(signal.SIGTERM)
            honcho.wait()

    assert "new 1" in log.read_text()
    assert "watch.1 stopped (rc=0)" in log.read_text()
