"""The short form of ``make chaos``, and proof that each of its judges can fail."""

import itertools
import json
import shutil
import subprocess
import sys
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import apsw
import pytest

from support.dialects import governor, open_library, quarters, results
from support.processes import require_redis

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from chaos import faults, files, judges, script  # noqa: E402

SEED, STEPS = 1, 30
PRODUCER = script.PRODUCERS["embedded-north"]
THIRD = f"(SELECT seq FROM records WHERE key = '{PRODUCER.name}-2')"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The faults need Linux.")


def test_the_library_outlasts_each_kind_of_fault():
    require_redis()
    command = [sys.executable, "-m", "chaos", "--seed", "4", "--faults", "18", "--events", "100"]
    command += ["--recovery-seconds", "60"]  # Other tests share the cores, so this only catches a stall.

    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    kinds = run.stdout.splitlines()[1].split(", ")
    assert len(kinds) == 18
    assert run.stdout.count("\nok ") == 9


def test_a_seed_fixes_the_faults_and_the_texts():
    def plan(seed):
        timed = [(t.fault.kind, t.begins, t.ends) for wave in faults.waves(seed, 23) for t in wave]
        return timed, list(itertools.islice(script.steps(seed, PRODUCER), STEPS))

    assert plan(1) == plan(1)
    assert all(one != other for one, other in zip(plan(1), plan(2), strict=True))
    assert len(plan(1)[0]) == 23


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("chaos") / "sound.sqlite"
    with open_library(path, namespace=PRODUCER.namespace, redis_url="") as library:
        for step in itertools.islice(script.steps(SEED, PRODUCER), STEPS):
            governor(library, step.format, thread=step.thread).prepare(step.messages, event_id=step.event_id)
        assert library.flush()
    return path


@pytest.fixture
def damaged(sound, tmp_path):
    def damage(sql):
        path = Path(shutil.copy(sound, tmp_path))
        with closing(apsw.Connection(str(path))) as db:
            db.execute(sql)
        return path

    return damage


def test_a_sound_file_passes(sound):
    assert judges.lost_or_doubled(sound, SEED, {PRODUCER: STEPS}) == []
    assert (
        judges.lost_or_doubled(sound, SEED, {PRODUCER: STEPS - 1}) == []
    )  # Stored, and not yet acknowledged.
    assert files.damage(sound) == []


@pytest.mark.parametrize(
    ("sql", "breach"),
    [
        (f"DELETE FROM bodies WHERE record = {THIRD}", "-2 was lost"),
        (f"UPDATE bodies SET text = 'other', message = NULL WHERE record = {THIRD}", "-2 was changed"),
        (f"UPDATE records SET key = '{PRODUCER.name}-0' WHERE seq = {THIRD}", "-0 was doubled"),
        (f"UPDATE records SET key = 'stray' WHERE seq = {THIRD}", "stray was never written"),
        ("UPDATE records SET position = 1000 - position", "out of order"),
    ],
)
def test_harm_to_an_event_is_found(damaged, sql, breach):
    assert breach in "\n".join(judges.lost_or_doubled(damaged(sql), SEED, {PRODUCER: STEPS}))


@pytest.mark.parametrize(
    ("sql", "part"),
    [
        ("DELETE FROM staged_keywords WHERE passage = 3", "keywords"),
        ("INSERT INTO keywords (rowid, terms) VALUES (9999, '1_stray')", "keywords"),
        ("DELETE FROM vectors WHERE passage = 3", "vector"),
        (
            "UPDATE vectors SET data = (SELECT data FROM vectors WHERE passage = 4) WHERE passage = 3",
            "vector",
        ),
    ],
)
def test_harm_to_the_index_is_found(sound, damaged, sql, part):
    [breach] = judges.index_differences(damaged(sql), sound)

    assert part in breach


def test_harm_to_the_file_is_found(damaged):
    schema = "UPDATE sqlite_schema SET sql = replace(sql, ', at)', ', id)') WHERE name = 'records_by_time'"

    assert "missing from index" in files.damage(damaged(f"PRAGMA writable_schema = on; {schema}"))[0]


def test_a_search_that_misses_a_hit_is_found(sound):
    with open_library(sound, namespace=PRODUCER.namespace, redis_url="") as library:
        hits = library.search(" ".join(script.WORDS), thread_id=script.BOARD) + library.search(
            "north", thread_id=library.threads()[0].id
        )

    assert judges.search_differences("query", hits, hits) == []
    assert judges.search_differences("query", hits[1:], hits)
    assert judges.search_differences("query", [replace(hits[0], score=-99), *hits[1:]], hits)
    assert judges.search_differences("query", [], [])


def test_an_invalid_request_and_one_over_budget_are_found(tmp_path):
    with open_library(tmp_path / "library.sqlite") as library:
        request = governor(library).prepare("word " * 100)
    broken = replace(request, messages=request.messages + results("openai", ("unasked", "text")))

    assert judges.unsound(request, "openai", [], 2_000, quarters) == []
    assert "in a budget of 100" in judges.unsound(request, "openai", [], 100, quarters)[0]
    assert "without its call" in judges.unsound(broken, "openai", [], 2_000, quarters)[0]


def test_text_from_another_scope_is_found():
    steps = list(itertools.islice(script.steps(SEED, PRODUCER), 200))
    private = next(step for step in steps if not script.is_shared(step.thread))
    shared = next(step for step in steps if script.is_shared(step.thread))

    def trespasses(step, namespace, thread):
        return judges.trespasses(json.dumps(step.messages), namespace, thread)

    assert trespasses(private, "north", private.thread) == trespasses(shared, "north", private.thread) == []
    assert trespasses(private, "north", shared.thread)
    assert trespasses(shared, "south", shared.thread)


def test_only_work_begun_after_a_fault_counts_as_recovery(damaged):
    path = damaged(
        "INSERT INTO outbox (record, namespace, priority, queued_at, lease) VALUES (1, 1, 0, 0, 'a')"
    )
    mark = files.mark(path)

    with closing(apsw.Connection(str(path))) as db:
        for passage, counts in ((1, False), (2, True)):
            db.execute("REPLACE INTO vectors (passage, namespace, data) VALUES (?, 1, x'00')", (passage,))
            assert files.moved(path, mark) is counts
    assert judges.slow_recoveries([("one", 9.9), ("another", 10.1)]) == ["10.1 s after another"]


def test_a_growing_redis_is_found(redis_server):
    assert judges.unbounded(judges.redis_bytes(redis_server.client)) == []

    redis_server.client.rpush("backlog", *["a waiting text " * 4] * 4_000)

    assert judges.unbounded(judges.redis_bytes(redis_server.client))


def test_an_erased_word_that_remains_is_found(tmp_path, redis_server):
    with open_library(tmp_path / "disk" / "library.sqlite") as library:
        library.add("The password is erased1.")
    redis_server.client.hset("job", "data", zlib.compress(b"The password is erased2. " * 3))

    found = judges.remains(["erased1", "erased2", "erased3"], tmp_path, redis_server.client)

    assert set(found) == {"erased1 is still in library.sqlite", "erased2 is still in Redis"}
