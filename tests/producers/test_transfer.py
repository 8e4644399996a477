"""Export and import: nothing is lost, nothing comes back, and a file is not trusted."""

import json
import random
from contextlib import ExitStack

import pytest

from library_of_context import Conflict, InvalidInput, LibraryOfContext, connect
from support import dialects
from support.commands import run_libctx
from support.indexing import WordEmbedder
from support.providers import FORMATS
from support.serving import serving

HEADER = {"type": "header", "format": "library-of-context", "version": 1}
ODD = ["plain", "nul\0", "lone\ud800", "two\ud83d\ude00", "完成\u2028", "\x1b[2J\x9b", "a\r\nb"]


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:
        yield lambda name, namespace="default": stack.enter_context(
            LibraryOfContext(tmp_path / f"{name}.sqlite", namespace=namespace, embedder=WordEmbedder())
        )


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"


def write(file, *lines):
    lines = [HEADER, *lines, {"type": "end", "lines": len(lines)}]
    file.write_text("".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))
    return file


def record(id, **fields):
    return {"type": "record", "id": id, "kind": "text", "at": "2026-01-01T00:00Z", "text": "words"} | fields


def talk(library, name, *texts):
    context = library.open_context_governor(name)
    return [context.record("user", text) for text in texts]


def said(library, name):
    return [event.text for event in library.open_context_governor(name).history()]


def folder_in(tmp_path, text):
    (folder := tmp_path / "docs").mkdir(exist_ok=True)
    (folder / "a.md").write_text(text)
    return folder


@pytest.mark.parametrize("seed", range(6))
def test_a_round_trip_gives_the_same_lines_and_a_working_library(opened, file, tmp_path, seed):
    chance, format = random.Random(seed), list(FORMATS)[seed % 3]
    source, target = opened("source"), opened("target")
    first = dialects.governor(source, format, 4_000)
    first.record("user", "The vault code is heron.")
    first.commit(dialects.reply(format, "Wait.", calls=[("a", {"query": "vault"})], tool="library_search"))
    first.prepare(first.run_tool(dialects.call(format, "a", "library_search", {"query": "vault"})))
    contexts, added = [first], [source.add("first")]
    for n in range(40):
        context, text = chance.choice(contexts), f"{chance.choice(ODD)} {n}"
        match chance.randrange(8):
            case 0:
                contexts.append(context.fork(f"fork{n}", position=chance.randint(0, len(context.history()))))
            case 1:
                context.protect(text, label="rule")
            case 2:
                added.append(source.add(text, labels=[f"n:{n}"]))
                source.link(*chance.sample([each.id for each in added], 2))
            case 3:
                source.forget(
                    [context.record("user", text, event_id=f"e{n}").id], thread_id=context.thread_id
                )
            case 4:
                context.share(chance.random() < 0.5)
            case _:
                context.record("user", text, name=chance.choice([None, "Ann"]))
    talk(source, "gone", "secret")
    source.forget(threads=["gone"])
    for version in ("# Old\nfigures", "# New\nfigures"):
        source.ingest(folder := folder_in(tmp_path, version))

    exported = source.export(file)
    report = target.import_(file)
    assert (report.new, report.reasons, report.complete) == (exported.records, [], True)
    again = target.import_(file)
    assert (again.new, again.unchanged, again.reasons) == (0, exported.records, [])
    target.export(second := tmp_path / "second.jsonl")
    assert second.read_bytes() == file.read_bytes()
    assert file.stat().st_mode & 0o777 == 0o600
    assert target.threads() == source.threads()
    for context in contexts:
        assert target.open_context_governor(context.thread_id).history() == context.history()
    assert target.ingest(folder).unchanged == ["a.md"]
    assert target.flush()
    assert "heron" in target.search("heron", thread_id="thread")[0].text
    assert "heron" in str(dialects.governor(target, format, 4_000).prepare("The code?").messages)


def test_a_part_brings_what_it_cannot_do_without(opened, file, tmp_path):
    source, target = opened("source"), opened("target")
    talk(source, "trunk", "one", "two")
    source.open_context_governor("trunk").fork("fork", position=1).record("user", "three")
    source.ingest(folder := folder_in(tmp_path, "Some words here.\n\n" * 900))
    late = source.add("late")
    assert source.export(file, since=late.at).records == 1
    source.export(file, threads=["fork"])
    assert target.import_(file).new == 2
    assert said(target, "fork") == ["one", "three"]
    source.export(file, labels=["chunk_index:1"])
    target.import_(file)
    assert target.gather(kinds=["part"], limit=999) == source.gather(kinds=["part"], limit=999)
    assert target.ingest(folder).unchanged == ["a.md"]


def test_a_filtered_export_holds_no_text_from_outside_its_filters(opened, file, tmp_path):
    source, target = opened("source"), opened("target")
    context = source.open_context_governor("t")
    context.protect("early rule")
    context.record("user", "early words")
    source.ingest(folder_in(tmp_path, "early version"))
    boundary = context.record("user", "late words").at
    source.ingest(folder_in(tmp_path, "late version"))

    source.export(file, since=boundary)

    assert "early" not in file.read_text()
    assert target.import_(file).reasons == source.import_(file).reasons == []
    assert said(target, "t") == ["", "late words"]
    source.export(file, until=boundary)
    assert target.import_(file).reasons == []
    assert target.open_context_governor("t").history() == context.history()


def test_the_export_of_a_fork_holds_nothing_that_its_parent_got_later(opened, file):
    source, target = opened("source"), opened("target")
    parent = source.open_context_governor("parent")
    parent.protect("inherited rule")
    parent.record("user", "inherited words")
    parent.fork("fork")
    parent.protect("later rule")
    parent.record("user", "later words")

    source.export(file, threads=["fork"])

    assert "later" not in file.read_text()
    assert target.import_(file).reasons == []
    assert "inherited rule" in str(target.open_context_governor("fork").prepare("Go on.").messages)


def test_an_export_replaces_neither_another_library_nor_a_backup(opened, tmp_path):
    source, other = opened("source"), opened("other")
    kept = other.add("kept")
    other.backup(tmp_path / "backup")
    for path in (other.engine.store.path, tmp_path / "backup"):
        with pytest.raises(Conflict, match="Name another file"):
            source.export(path)
    with LibraryOfContext(tmp_path / "backup") as backup:
        assert backup.gather() == other.gather() == [kept]


def test_what_was_erased_here_does_not_come_back(opened, file):
    library = opened("library")
    kept = library.add("secret")
    talk(library, "t", "secret")
    library.export(file)
    library.forget(everything=True)
    assert library.import_(file).erased == 2
    assert library.import_(write(file, record("copy", links=[["copy_of", kept.id]]))).erased == 1
    assert (library.threads(), library.gather()) == ([], [])


def test_a_later_export_does_not_double_a_file_or_a_protection(opened, file, tmp_path):
    source, target = opened("source"), opened("target")
    talk(source, "t", "one")
    for version in ("old", "new"):
        source.ingest(folder := folder_in(tmp_path, f"{version} figures"))
        source.open_context_governor("t").protect(f"{version} rule", label="rule")
        source.export(file)
        assert target.import_(file).reasons == []
    assert [part.text for part in target.gather(kinds=["part"])] == ["old figures"]
    assert [each.text for each in target.gather(kinds=["protection"], thread_id="t")] == ["old rule"]
    assert target.ingest(folder).edited == ["a.md"]


def test_threads_of_one_name_are_never_mixed(opened, file):
    source, twin, other = opened("source"), opened("twin"), opened("other")
    talk(source, "t", "one")
    source.export(file)
    twin.import_(file)
    talk(source, "t", "two", "three")
    talk(twin, "t", "deux")
    talk(other, "t", "uno")
    source.export(file)
    assert twin.import_(file).skipped == 2
    assert said(twin, "t") == ["one", "deux"]
    assert said(other, other.import_(file).renamed["t"]) == ["one", "two", "three"]
    assert (said(other, "t"), other.import_(file).new) == (["uno"], 0)


def test_a_damaged_file_is_noticed_and_a_whole_copy_mends_it(opened, file, tmp_path):
    source, target = opened("source"), opened("target")
    talk(source, "t", "one", "two", "three")
    source.export(file)
    lines = file.read_text().splitlines()
    (damaged := tmp_path / "damaged").write_text("\n".join([*lines[:3], "{", lines[4]]))
    report = target.import_(damaged)
    assert (report.new, report.skipped, report.complete) == (2, 1, False)
    assert "three" in str(target.open_context_governor("t").preview("And?").messages)
    assert target.import_(file).new == 1
    assert said(target, "t") == ["one", "two", "three"]


def test_bad_lines_are_reported_while_the_rest_goes_in(opened, file):
    event = {"kind": "event", "thread": "t", "role": "user", "position": 1}
    bad = [
        "[" * 100_000,
        "[]",
        {"type": "membership", "team": "staff"},
        record("a", namespace="other"),
        record("b", kind="file", key="file:///a"),
        record("c", heading="\ud800"),
        record("d", details={"a": float("nan")}),
        record("e", **event | {"position": 2**31 - 1}),
        record("f", **event, message={"role": "user", "content": "other"}),
        record("good", text="changed"),
        *(
            record("g") | {name: [[1]]}
            for name in ("id", "at", "kind", "text", "labels", "links", "digest", "x")
        ),
    ]
    library = opened("library")
    report = library.import_(write(file, {"type": "thread", "name": "t"}, record("good"), *bad))
    assert (report.new, report.skipped, len(report.reasons)) == (1, len(bad), len(bad))
    assert library.read("good").text == "words"


def test_a_file_cannot_reach_into_another_namespace(opened, file):
    theirs, ours = opened("library", "theirs"), opened("library")
    secret = theirs.add("secret")
    result = {"role": "tool", "tool_call_id": "a", "content": "…"}
    lines = (
        record(secret.id),
        record("copy", links=[["copy_of", secret.id]]),
        {"type": "thread", "name": "t"},
        record(
            "e",
            kind="event",
            thread="t",
            position=1,
            role="tool",
            format="openai",
            text="…",
            message=result,
            details={"pages": {"0": "p"}},
        ),
        {"type": "page", "id": "p", "thread": "t", "digest": "0" * 64, "pieces": ["", [secret.id, 0, 6]]},
    )
    assert ours.import_(write(file, *lines)).skipped == 2
    assert said(ours, "t") == ["\n[erased]"]
    assert theirs.forget([secret.id]).records == 1


def test_the_owner_moves_every_namespace(opened, file, tmp_path):
    source = opened("source")
    source.import_(
        write(file, {"type": "membership", "team": "staff"}, record("a", namespace="team:staff")),
        all_namespaces=True,
    )
    source.export(file, all_namespaces=True)
    target = opened("target")
    assert target.import_(file).skipped == 2
    target.import_(file, all_namespaces=True)
    assert target.read("a").text == "words"


def test_other_files_are_refused(opened, file, tmp_path):
    library = opened("library")
    file.symlink_to(tmp_path / "library.sqlite")
    for call in (library.export, library.import_):
        for path in (file, tmp_path / "library.sqlite-wal", tmp_path):
            with pytest.raises(InvalidInput):
                call(path)
    for text, problem in (("", "no format"), (json.dumps(HEADER | {"version": 2}), "version is 2")):
        (other := tmp_path / "other").write_text(text)
        with pytest.raises(InvalidInput, match=problem):
            library.import_(other)


def test_the_commands_and_the_socket(file, tmp_path):
    database = tmp_path / "library.sqlite"
    assert "new 1" in run_libctx("import", write(file, record("a")), "--db", database).stdout
    assert json.loads(run_libctx("export", "-", "--db", database).stdout.splitlines()[1])["id"] == "a"
    with serving(database, "--socket", tmp_path / "s") as governor, connect(governor.socket) as remote:
        assert (remote.export(file).records, remote.import_(file).unchanged) == (1, 1)
        for call in (remote.export, remote.import_):
            with pytest.raises(InvalidInput, match="remote callers"):
                call(file, all_namespaces=True)
