"""Workers that have only a URL, copies of a library on one Redis, and what the pipeline's logs hold."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from library_of_context import LibraryOfContext
from library_of_context.core import redis_names
from library_of_context.ops import backups, redis_checks
from library_of_context.store.connection import Store
from library_of_context.workers import heartbeats
from support.indexing import WordEmbedder, insert
from support.processes import eventually, libctx, require, require_redis, running
from support.watched import Everything, Faulty


def watched(*arguments, **options):
    tests = str(Path(__file__).parents[1])
    environment = os.environ | {"PYTHONPATH": tests}
    return running(sys.executable, "-m", "support.watched", *arguments, env=environment, **options)


@pytest.fixture
def tls_url():
    require_redis()
    require("openssl", apt="openssl", brew="openssl")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)  # Another user reads the certificate.
        key, certificate = f"{folder}/key.pem", f"{folder}/certificate.pem"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *request.split(), "-keyout", key, "-out", certificate],
            check=True,
            capture_output=True,
        )
        os.chmod(certificate, 0o644)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        flags = f"--port 0 --bind 127.0.0.1 --tls-port {port} --tls-auth-clients no --requirepass se/same"
        files = ("--tls-key-file", key, "--tls-cert-file", certificate, "--save", "")
        url = f"rediss://:se%2Fsame@127.0.0.1:{port}?ssl_ca_certs={certificate}"
        with running("redis-server", *flags.split(), *files, cwd=folder, stdout=subprocess.DEVNULL):
            eventually(lambda: next(redis_checks.examine(url, None)).ok)
            yield url


def test_a_worker_needs_only_a_url_with_a_password_and_tls(tls_url, tmp_path):
    """It is never told the library's path, and has another home and working folder."""
    path = tmp_path / "library.sqlite"
    with (
        LibraryOfContext(path, redis_url=tls_url) as library,
        libctx("dispatch", "--db", path, "--redis-url", tls_url),
        libctx("work", "--redis-url", tls_url, cwd=Path.home()),
    ):
        library.add("The canary goes first.")
        eventually(lambda: library.status()["vectors"])
        assert all(each.ok for each in redis_checks.examine(tls_url, library.engine.store.library_id))
        assert "same" not in library.status()["redis"]

    [untrusted] = redis_checks.examine(tls_url.partition("?")[0], None)
    [wrong] = redis_checks.examine(tls_url.replace("se%2F", ""), None)
    assert ("certificate" in untrusted.remedy, "password" in wrong.remedy) == (True, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a worker as another user.")
def test_a_worker_needs_no_right_to_read_the_library(tls_url, tmp_path):
    path = tmp_path / "library.sqlite"
    with (
        LibraryOfContext(path, redis_url=tls_url) as library,
        watched("dispatcher", tls_url, path),
        watched("worker", tls_url, path) as worker,
    ):
        library.add("The canary goes first.")
        eventually(lambda: library.status()["vectors"] or worker.poll() is not None)
        assert (library.status()["vectors"], worker.poll()) == (1, None)


def test_copies_of_a_library_on_one_redis_keep_their_own_vectors(redis_url, tmp_path):
    original, restored, copied = paths = [tmp_path / name for name in ("original", "restored", "copied")]
    with LibraryOfContext(original) as library:
        library.backup(tmp_path / "backup")
    backups.restore(tmp_path / "backup", restored, redis_url)
    shutil.copy(original, copied)

    with ExitStack() as stack:
        stores = [stack.enter_context(closing(Store(path))) for path in paths]
        assert len({store.library_id for store in stores}) == 3
        stack.enter_context(watched("worker", redis_url))
        for store in stores:
            insert(store, *[store.path.name] * 40)  # The same passage ids in each.
            stack.enter_context(watched("dispatcher", redis_url, store.path))

        def vectors_of(store):
            with store.reading() as db:
                found = [data for (data,) in db.execute("SELECT data FROM vectors")]
            return len(found) == 40 and set(found)

        for store in stores:
            own = WordEmbedder().embed([store.path.name]).astype("<f4").tobytes()
            assert eventually(lambda store=store: vectors_of(store)) == {own}


@pytest.mark.parametrize("mode", ["embedded", "redis"])
def test_logs_carry_no_text(mode, request, tmp_path, caplog):
    caplog.set_level(1)
    caplog.handler.setFormatter(Everything())
    path, log = tmp_path / "library.sqlite", tmp_path / "log"
    url = request.getfixturevalue("redis_url") if mode == "redis" else ""
    with ExitStack() as stack:
        output = stack.enter_context(log.open("w"))
        library = stack.enter_context(LibraryOfContext(path, embedder=Faulty()))
        library.status()  # Makes that the library's model.
        if url:
            library.close()
            library = stack.enter_context(LibraryOfContext(path, redis_url=url))
            for arguments in (("dispatcher", url, path), ("worker", url)):
                stack.enter_context(watched(*arguments, stdout=output, stderr=output))
            with heartbeats.connect(url) as redis:
                redis.xadd(redis_names.results(library.engine.store.library_id), {"head": "xylophone"})
        context = library.open_context_governor("thread")
        context.prepare("An outage hit the xylophone.", system_prompt="Mind the xylophone.")
        context.commit({"role": "assistant", "content": "The xylophone is back."})
        library.add("xylophone poison")
        eventually(lambda: library.status()["quarantine"])
        library.search("xylophone poison")
        status = library.status()

    logged = caplog.text + log.read_text()
    failures = ("job_failed", "result_refused", "'name': 'rq.worker'") if url else ("indexing_paused",)
    assert [sign for sign in ("embedding_failed", "model_unusable", *failures) if sign not in logged] == []
    assert "xylophone" not in logged + str(status)
