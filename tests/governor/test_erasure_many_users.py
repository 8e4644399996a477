"""A user who leaves, retention across users, and what an erasure leaves alone."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from library_of_context import InvalidInput, LibraryOfContext
from library_of_context.governor import erasure, erasure_cleanup
from library_of_context.ops import backups
from library_of_context.store import erasure as stored_erasure
from library_of_context.store import keywords, pasted_text
from support.commands import run_libctx
from support.indexing import WordEmbedder

ANN = "annlee@example.org"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def library(path):
    with LibraryOfContext(path, embedder=WordEmbedder()) as opened:
        yield opened


def on_disk(path):
    """The names and bytes of all the library's files. The library must be closed."""
    places = [path, *path.parent.glob(f"{path.name}-*"), *path.parent.glob(f"{path.name}-*/**/*")]
    return b"".join(bytes(each) + (each.read_bytes() if each.is_file() else b"") for each in places)


def settle_in(library, tmp_path):
    ann = library.in_namespace(ANN)
    ann.join_team("help")
    ann.set_project_folder(tmp_path)
    ann.note("Answer in French.", shelf="operator", source="her", basis="reported")
    context = ann.open_context_governor("chat", tokenizer=len)
    context.prepare("Hello", ephemeral="zqpage")
    library.approve_proposal(ann.promote(context.commit("Bonjour").id, thread_id="chat", team="help").id)
    library.in_namespace("bob").add("Bob stays.")
    return ann


def test_a_user_who_leaves_leaves_no_name(library, path, tmp_path):
    ann = settle_in(library, tmp_path)
    assert ann.forget(everything=True).leftovers == []
    assert {each.name for each in library.namespaces()} == {"bob", "team:help", "proposals:help"}
    assert (ann.teams(), ann.project_folder(), ann.threads()) == ([], None, [])
    assert ann.forget(everything=True).records == 0
    library.close()
    assert [word for word in (b"annlee", b"zqpage") if word in on_disk(path)] == []


def test_neither_an_import_nor_a_restore_brings_that_user_back(library, path, tmp_path):
    ann = settle_in(library, tmp_path)
    (transcript := tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "Salut"}]))
    assert ann.import_(transcript).new == 1
    exported = ann.export(tmp_path / "export.jsonl")
    library.backup(tmp_path / "backup.sqlite")
    ann.forget(everything=True)
    for file, count in ((transcript, 1), (tmp_path / "export.jsonl", exported.records)):
        report = ann.import_(file)
        assert (report.new, report.erased) == (0, count)
    library.close()
    assert b"annlee" not in on_disk(path)
    backups.restore(tmp_path / "backup.sqlite", path, "")
    assert b"annlee" not in path.read_bytes()


def test_a_team_that_is_emptied_keeps_its_members(library):
    library.join_team("help")
    (team := library.in_namespace("team:help")).add("Old page.")
    team.forget(everything=True)
    team.add("New page.")
    assert [record.text for record in library.gather()] == ["New page."]


def test_retention_runs_across_namespaces_and_can_spare_documents(library, path, tmp_path):
    (page := tmp_path / "page.md").write_text("Refunds take 30 days.")
    library.ingest(page, team="help")
    for name in ("ann", "bob"):
        user = library.in_namespace(name)
        user.open_context_governor("old").record("user", "Long ago.", at=LONG_AGO)
        user.note("Be brief.", shelf="operator", source="them", basis="reported")
    context = user.open_context_governor("live", tokenizer=len)
    context.prepare("First", ephemeral="zqpage")
    cutoff = datetime.now(UTC) + timedelta(microseconds=1)
    context.record("user", "Later", at=cutoff + timedelta(hours=1))

    asked = ["forget", "--db", path, "--before", "2021-01-01", "--all-namespaces", "--dry-run"]
    assert run_libctx(*asked).stdout.startswith("Would erase 2 records in 2 namespaces: event 2")
    report = library.forget(before=cutoff, kinds=["event"], all_namespaces=True)

    assert (report.kinds, report.threads, report.namespaces) == ({"event": 3}, ["old", "old"], ["ann", "bob"])
    assert "zqpage" not in str([context.latest_request(), context.prepare()])
    assert len(user.notes()) == 1
    assert library.in_namespace("team:help").search("refunds")
    assert user.forget(everything=True, kinds=["note"]).kinds == {"note": 1}
    assert [thread.id for thread in user.threads()] == ["live"]


def test_a_rerun_finishes_retention_that_was_interrupted(library, path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    library.in_namespace("ann").note("She likes zqword.", source="her", basis="reported")
    with monkeypatch.context() as patched:
        patched.setattr(erasure_cleanup, "clear_files", interrupt)
        with pytest.raises(KeyboardInterrupt):
            library.forget(before="2999-01-01", all_namespaces=True)
    assert library.forget(before="2999-01-01", all_namespaces=True).records == 0
    library.close()
    assert b"zqword" not in on_disk(path)


@pytest.mark.parametrize(
    "arguments",
    [
        {"threads": ["chat"], "kinds": ["event"]},
        {"everything": True, "kinds": []},
        {"everything": True, "kinds": ["events"]},
        {"everything": True, "all_namespaces": True},
        {"before": "2999-01-01", "all_namespaces": True, "thread_id": "chat"},
    ],
)
def test_a_doubtful_selection_erases_nothing(library, arguments):
    library.open_context_governor("chat").record("user", "Hello")
    with pytest.raises(InvalidInput):
        library.forget(**arguments)
    assert library.open_context_governor("chat").history()[0].state == "current"


def test_other_users_keep_their_indexes(library):
    ann, bob = map(library.in_namespace, ("ann", "bob"))
    for user in (ann, bob):
        user.add("A parcel.")
        user.flush()
    ann.forget(everything=True)
    assert [bool(library.engine.indexes.bytes(namespace)) for namespace in (1, 2)] == [False, True]


def test_small_and_large_users_erased_in_batches_leave_no_word(library, path, monkeypatch):
    monkeypatch.setattr(keywords, "SMALL_NAMESPACE_PASSAGES", 40)
    monkeypatch.setattr(keywords, "MERGE_PAGES", 2)
    monkeypatch.setattr(erasure, "BATCH_RECORDS", 8)
    library.engine.store.durable = False
    chance, users = random.Random(1), [library.in_namespace(f"user{n}") for n in range(12)]
    written = dict.fromkeys(range(12), 0)
    for n in chance.choices(range(12), weights=range(1, 13), k=900):
        written[n] += 1
        users[n].add(" ".join(f"zq{n}x{chance.randrange(9999)}" for _ in range(chance.randint(1, 30))))
    for n in range(0, 12, 2):
        assert users[n].forget(everything=True).records == written[n]
    library.close()
    stored = on_disk(path)
    assert [n for n in range(12) if f"zq{n}x".encode() in stored] == [1, 3, 5, 7, 9, 11]


def test_large_results_are_erased_one_at_a_time_and_not_analysed_under_the_lock(library, path, monkeypatch):
    context, log = library.open_context_governor("chat", tokenizer=len), "zqline took long\n" * 70_000
    context.prepare("Hello", system_prompt="Mind zqline.", ephemeral="It said zqline.")
    context.prepare("Again", system_prompt="Be kind.")
    ids = [context.record("user", f"{n} {log}").id for n in range(3)]
    batches, analysed, erase, terms = [], [""], stored_erasure.erase_records, pasted_text.terms
    monkeypatch.setattr(pasted_text, "terms", lambda text: analysed.append(text) or terms(text))
    monkeypatch.setattr(
        stored_erasure,
        "erase_records",
        lambda db, seqs, **how: batches.append(seqs) or erase(db, seqs, **how),
    )
    library.forget(ids, thread_id="chat")
    assert list(map(len, batches)) == [1, 1, 1]
    assert max(map(len, analysed)) < 1_000
    library.close()
    assert b"zqline" not in on_disk(path)
