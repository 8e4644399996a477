"""Erasure, judged by what callers can still see and by the bytes on disk."""

import hashlib
import inspect
import sys
from contextlib import closing
from pathlib import Path

import pytest

from library_of_context import InvalidInput, LibraryOfContext, NotFound
from library_of_context.store.connection import Store
from support import dialects
from support.dialects import chat, governor, open_library, reply, results, sound
from support.folders import current_parts, notes, write
from support.indexing import WordEmbedder
from support.providers import FORMATS

WORD = "zqxjkvw"
every_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture
def library(path):
    with open_library(path) as opened:
        yield opened


@pytest.fixture
def other(path):
    """The same file, with its own indexes and desks in memory."""
    with open_library(path) as opened:
        yield opened


def on_disk(path, word=WORD):
    """Reading the file drops this process's locks on it, which no other process here relies on."""
    return any(word.encode() in Path(f"{path}{suffix}").read_bytes() for suffix in ("", "-wal"))


def found(library, **settings):
    return [hit.id for hit in library.search(WORD, **settings) if WORD in hit.text]


def test_a_record_leaves_search_and_the_disk_after_a_dry_run_left_it(library, other, path):
    kept = library.add("The garden gate is green.")
    record = library.add(f"The code is {WORD}. " * 5_000, labels=[f"who:{WORD}"])
    library.flush()
    assert library.forget([record.id], dry_run=True).kinds == {"text": 1}
    assert found(other)
    assert on_disk(path)

    report = library.forget([record.id])

    assert (report.records, report.leftovers) == (1, [])
    assert not on_disk(path)
    assert found(library) == found(other) == []
    assert other.search("garden gate")[0].id == kept.id
    with pytest.raises(NotFound):
        other.read(record.id)
    assert library.forget([record.id]).records == 0


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"ids": []},
        {"ids": "abc"},
        {"ids": [], "everything": True},
        {"ids": [], "thread_id": "thread"},
        {"thread_id": "thread"},
        {"threads": [""]},
        {"paths": [""]},
        {"paths": "/"},
        {"before": ""},
        {"everything": "yes"},
        {"everything": True, "thread_id": "thread"},
        {"everything": True, "before": "2020-01-01"},
    ],
)
def test_an_empty_or_unclear_filter_is_refused(library, arguments):
    library.add(WORD)
    with pytest.raises(InvalidInput):
        library.forget(**arguments)
    assert found(library)


def test_one_of_two_namespaces_is_erased_and_the_other_is_whole(library, path, tmp_path):
    kept = library.add("The gate is green.")
    request = governor(library).prepare("Which gate?", system_prompt="Be brief.")
    with open_library(path, namespace="leaving") as leaving:
        leaving.ingest(write(tmp_path / WORD, {f"{WORD}.md": WORD}))
        context = governor(leaving, thread=WORD)
        context.protect(WORD, label=WORD)
        context.record("user", WORD, name=WORD, event_id=WORD)
        context.prepare(WORD, system_prompt=WORD, tools=[dialects.tool("openai", WORD)])
        governor(leaving).prepare("Hello.", system_prompt="Be brief.")
        with pytest.raises(NotFound):
            leaving.forget([kept.id])

        report = leaving.forget(everything=True)

        assert report.threads == ["thread", WORD]
        assert leaving.threads() == context.history() == []
        assert not on_disk(path)
        assert context.prepare("Anew.").messages == [{"role": "user", "content": "Anew."}]
    assert library.search("gate")[0].id == kept.id
    assert governor(library).latest_request().messages == request.messages


def test_a_private_event_needs_its_thread_and_one_bad_id_erases_nothing(library):
    public, private = library.add(WORD), governor(library).record("user", WORD)
    for thread_id in (None, "another"):
        with pytest.raises(NotFound):
            library.forget([public.id, private.id], thread_id=thread_id)
    assert found(library) == [public.id]
    assert library.forget([public.id, private.id], thread_id="thread").records == 2


@every_format
@pytest.mark.parametrize("half", ["assistant", "tool"])
def test_desks_stay_valid_without_half_of_a_tool_pair(library, other, path, format, half):
    context, tools = governor(other, format), [dialects.tool(format)]
    context.prepare("Run it.", tools=tools)
    context.commit(reply(format, calls=[("a", {"command": WORD if half == "assistant" else "ls"})]))
    output = f"{WORD if half == 'tool' else 'file'} in a long listing\n" * 900
    assert WORD in sound(context.prepare(results(format, ("a", output)), tools=tools), format, tools)

    library.forget([event.id for event in context.history() if event.role == half], thread_id="thread")

    assert WORD not in repr([context.latest_request(), context.history()])
    assert WORD not in sound(context.prepare(tools=tools), format, tools)
    assert not on_disk(path)


@every_format
def test_recalled_and_protected_text_leaves_a_remembered_desk(library, other, format):
    record = library.add(f"The vault code is {WORD}.")
    context = governor(other, format, 4_000)
    protection = context.protect(f"Never say {WORD}.")
    assert sound(context.prepare("What is the vault code?"), format).count(WORD) == 2

    library.forget([record.id, protection.id], thread_id="thread")

    assert WORD not in repr(context.latest_request())
    assert WORD not in sound(context.prepare("What is the vault code?"), format)


@every_format
def test_a_retry_does_not_bring_an_event_back(library, path, format):
    context = governor(library, format)
    context.prepare(WORD, event_id="first")
    library.forget([context.history()[0].id], thread_id="thread")

    assert WORD not in sound(context.prepare(WORD, event_id="first"), format)
    assert context.record("user", WORD, event_id="first").state == "erased"
    assert [(event.state, event.text) for event in context.history()] == [("erased", "")]
    assert not on_disk(path)


@every_format
@pytest.mark.parametrize("answered", [True, False])
def test_a_paging_answer_loses_the_quote_and_its_source(library, other, path, tmp_path, format, answered):
    library.ingest(write(tmp_path / "docs", {f"{WORD}.md": f"The vault code is {WORD}."}))
    context = governor(other, format, 4_000, recall_token_budget=0)
    tools, query = context.paging_tools, {"query": "vault code"}
    context.prepare("Look it up.", tools=tools)
    context.commit(reply(format, calls=[("a", query)], tool="library_search"))
    result = context.run_tool(dialects.call(format, "a", "library_search", query))
    assert WORD in sound(context.prepare(result, tools=tools), format, tools)
    if answered:
        context.commit("Found it.")

    library.forget(paths=[tmp_path / "docs"])

    assert WORD not in repr([context.latest_request(), context.history()])
    request = context.prepare("Thanks." if answered else result, tools=tools)
    assert "[erased]" in sound(request, format, tools)
    assert WORD not in repr(request)
    assert governor(library, format, 4_000).latest_request().messages == request.messages
    assert not on_disk(path)


def test_a_vector_in_the_making_is_dropped_and_the_rest_of_its_job_is_done_again(path):
    embedder = WordEmbedder()
    with LibraryOfContext(path, embedder=embedder) as library:
        context = governor(library)
        secrets = [context.record("user", WORD)]
        context.record("assistant", "Stored.")
        library.flush()
        embedder.awake.clear()
        embedder.called.clear()
        context.prepare([{"role": "user", "content": WORD}, {"role": "user", "content": "Flying."}], focus="")
        embedder.called.wait()
        secrets.append(context.history()[2])

        library.forget([event.id for event in secrets], thread_id="thread")
        embedder.awake.set()

        assert library.flush()
        assert embedder.seen[-1] == "Flying."
        assert library.status()["vectors"] == 2


def test_a_fork_outlives_its_parent_without_what_it_inherited(library, path):
    parent = governor(library, thread=WORD)
    parent.protect(f"Rule {WORD}.")
    chat(parent, 2, WORD)
    fork = parent.fork("fork").fork("grandchild")
    fork.prepare("My own words.")

    assert library.forget(threads=[WORD]).kinds == {"event": 4, "protection": 3}

    assert WORD not in repr([fork.latest_request(), fork.history(), library.threads()])
    assert "My own words." in sound(fork.prepare(), "openai")
    assert not on_disk(path)
    assert library.forget(threads=[WORD]).not_found == [WORD]


def test_erasing_a_fork_leaves_its_parent_whole(library):
    parent = governor(library)
    parent.protect("Be kind.")
    parent.record("user", "Hello.")
    parent.fork("fork").record("user", WORD)
    assert library.forget(threads=["fork"]).records == 2
    assert all(text in sound(parent.prepare(), "openai") for text in ("Be kind.", "Hello."))


def test_before_takes_old_records_and_threads_with_nothing_later(library, path, tmp_path):
    going, staying = governor(library, thread=WORD), governor(library)
    going.record("user", WORD, at="2020-01-01")
    going.prepare(system_prompt=WORD)
    staying.record("user", WORD, at="2020-01-01")
    folder = write(tmp_path / "docs", {"old.md": WORD})
    library.ingest(folder)
    boundary = staying.record("user", "Later.").at
    library.ingest(write(folder, {"new.md": "Newer."}))
    assert library.forget(before=boundary, thread_id="thread", dry_run=True).records == 1

    report = library.forget(before=boundary)

    assert (report.kinds, report.threads) == ({"event": 2, "file": 1, "part": 1}, [WORD])
    assert [event.text for event in staying.history()] == ["", "Later."]
    assert [part.text for part in current_parts(library)] == ["Newer."]
    assert not on_disk(path)


def test_a_file_goes_with_every_version_and_returns_only_when_named(library, path, tmp_path):
    folder = write(tmp_path / "docs", {f"a/{WORD}.md": f"First {WORD}.", "ab/kept.md": "Kept."})
    library.ingest(folder)
    library.ingest(write(folder, {f"a/{WORD}.md": f"Second {WORD}."}))

    report = library.forget(paths=[folder / "a", folder / "typo"])

    assert report.kinds == {"file": 1, "part": 2}
    assert (report.paths, report.not_found) == ([f"{folder}/a/{WORD}.md"], [f"{folder}/typo"])
    assert not on_disk(path)
    assert list(library.ingest(folder).refused) == [f"a/{WORD}.md"]
    assert not on_disk(path)
    assert library.ingest(folder / "a").new == [f"{WORD}.md"]
    [file_id] = [label[8:] for label in library.search(WORD)[0].labels if label.startswith("file_id:")]
    assert library.forget([file_id]).kinds == {"file": 1, "part": 1}


def test_an_erased_part_stays_out_when_its_file_is_edited(library, path, tmp_path):
    text = f"# Secret\n\n{WORD} " + "and more words. " * 60 + "\n\n" + notes(3)
    folder = write(tmp_path / "docs", {"notes.md": text})
    library.ingest(folder)
    library.ingest(write(folder, {"notes.md": text + "One more line.\n"}))

    assert library.forget(found(library)[:1]).kinds == {"part": 1}

    assert library.ingest(folder, labels=["run:second"]).unchanged == ["notes.md"]
    assert not on_disk(path)
    assert library.ingest(write(folder, {"notes.md": text})).edited == ["notes.md"]
    assert not on_disk(path)


def test_a_reader_of_an_old_snapshot_is_reported_and_a_rerun_finishes(library, path):
    record = library.add(WORD)
    with closing(Store(path)) as store, store.reading() as db:
        db.execute("SELECT count(*) FROM records").fetchall()
        [leftover] = library.forget([record.id]).leftovers
        assert "old snapshot" in leftover
        assert not found(library)
    assert on_disk(path)
    assert library.forget([record.id]).leftovers == []
    assert not on_disk(path)


def answer_in_flight(library, format):
    """A search that quotes two records has been answered, and the answer is not handed in yet."""
    secret, _ = library.add(f"The vault code is {WORD}."), library.add("The vault is in the cellar.")
    context, query = governor(library, format, 4_000, recall_token_budget=0), {"query": "vault"}
    context.prepare("Look it up.", tools=context.paging_tools)
    context.commit(reply(format, calls=[("a", query)], tool="library_search"))
    assert context.flush()
    result = context.run_tool(dialects.call(format, "a", "library_search", query))
    assert WORD in repr(result)
    return secret, context, result


@every_format
@pytest.mark.parametrize("forked", [False, True])
@pytest.mark.parametrize("erased_first", [False, True])
def test_an_answer_in_flight_loses_the_erased_quote_and_keeps_the_rest(
    library, path, format, forked, erased_first
):
    secret, context, result = answer_in_flight(library, format)
    context, tools = context.fork("fork") if forked else context, context.paging_tools
    if not erased_first:
        context.prepare(result, tools=tools)

    library.forget([secret.id])

    sent = sound(context.prepare(result, tools=tools), format, tools)
    assert (WORD in sent, "[erased]" in sent, "in the cellar" in sent) == (False, True, True)
    assert len(context.history()) == 3
    assert not on_disk(path)


def test_an_old_answer_is_recognised_without_a_hash_of_its_erased_text(library, path):
    secret, context, result = answer_in_flight(library, "openai")
    context.prepare(result)
    context.commit("Found it.")

    library.forget([secret.id])

    assert hashlib.sha256(result["content"].encode()).digest() not in path.read_bytes()
    assert WORD not in repr(context.fork("fork", position=2).prepare(result))
    assert not on_disk(path)
    lookalike = result | {"content": result["content"].replace("cellar", "garden")}
    assert context.fork("another", position=2).prepare(lookalike).messages[-1] == lookalike


def test_a_fork_keeps_an_answer_when_the_thread_that_asked_is_erased(library):
    _, context, result = answer_in_flight(library, "openai")
    fork = context.fork("fork")
    fork.prepare(result)
    library.forget(threads=["thread"])
    kept = fork.history()[-1].text
    assert (WORD in kept, "in the cellar" in kept, "Look it up" in kept) == (True, True, False)


def test_an_answer_in_flight_does_not_outlive_its_namespace(library, path):
    _, context, result = answer_in_flight(library, "openai")
    library.forget(everything=True)
    assert WORD not in repr(context.prepare(result))
    assert not on_disk(path)


def test_a_name_is_reused_more_often_than_python_can_recurse(library):
    context, limit = governor(library), sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack()) + 60)
    try:
        for _ in range(80):
            context.record("user", "Hello.")
            assert library.forget(threads=["thread"]).records == 1
    finally:
        sys.setrecursionlimit(limit)


def test_a_reply_goes_with_its_copy_from_a_retry(library, path):
    context = governor(library)
    for _ in range(2):
        context.prepare_transcript([{"role": "user", "content": "What is the code?"}])
        answer = context.commit(f"It is {WORD}.")
    assert library.forget([answer.id], thread_id="thread").records == 2
    assert not on_disk(path)
