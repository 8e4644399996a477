"""One process serves many users: each is a namespace of one open file."""

import json
import threading

import pytest

from library_of_context import InvalidInput, LibraryOfContext, StorageError, connect
from library_of_context.interfaces.cli import main
from library_of_context.store import namespaces
from support.indexing import WordEmbedder
from support.serving import serving

EMBEDDER = WordEmbedder()


@pytest.fixture
def library(path):
    with LibraryOfContext(path, embedder=EMBEDDER) as opened:
        yield opened


def found(library, query):
    return " ".join(hit.text for hit in library.search(query))


def test_libraries_of_one_file_share_an_engine_until_the_last_closes(path, tmp_path):
    first = LibraryOfContext(path, embedder=EMBEDDER)
    first.add("The first record.")
    first.flush()
    threads = threading.active_count()
    (tmp_path / "link").symlink_to(tmp_path)
    others = [LibraryOfContext(tmp_path / "link" / path.name, namespace=n, embedder=EMBEDDER) for n in "abc"]
    assert {other.engine.store for other in others} == {first.engine.store}
    assert threading.active_count() <= threads
    with first.in_namespace("a") as view:
        view.add("Closing a view closes nothing.")
    context = first.open_context_governor("chat")
    for closed in (first, first, *others[1:]):
        closed.close()
    for late in (first.threads, view.threads, context.history):
        with pytest.raises(StorageError, match="closed"):  # Whether or not another library is still open.
            late()
    assert "view" in found(others[0], "view")
    others[0].close()
    assert not path.with_name(f"{path.name}-wal").exists()


def test_a_link_that_goes_does_not_hide_the_files_beside_the_library(path, tmp_path):
    (link := tmp_path / "current").symlink_to(tmp_path)
    with (
        LibraryOfContext(link / path.name, embedder=EMBEDDER),
        LibraryOfContext(path, embedder=EMBEDDER) as library,
    ):
        library.note("The code is 4417.", source="ann", basis="reported")
        assert list(tmp_path.glob("*-shelves/*/*.md"))
        link.unlink()
        library.forget(everything=True)
    assert not list(tmp_path.glob("*-shelves/*/*.md"))


def test_a_file_that_was_replaced_is_opened_anew(library, path):
    library.add("Old.")
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()
    with LibraryOfContext(path, embedder=EMBEDDER) as fresh:
        fresh.add("New.")
        library.close()
        assert [record.text for record in fresh.gather()] == ["New."]


def test_namespaces_are_listed_with_their_size_the_last_used_first(library, path, capsys):
    library.in_namespace("ann").open_context_governor("chat").record("user", "Héllo")
    library.in_namespace("bob").add("Two")
    library.in_namespace("reader").search("Reading makes no namespace.")
    listed = [(each.name, each.threads, each.records, each.bytes) for each in library.namespaces()]
    assert listed == [("bob", 0, 1, 3), ("ann", 1, 1, 6)]
    assert [each.name for each in library.namespaces(limit=1, offset=1)] == ["ann"]
    main(["namespaces", "--db", str(path), "--json"])
    assert [each["name"] for each in json.loads(capsys.readouterr().out)] == ["bob", "ann"]
    main(["namespaces", "--db", str(path)])
    heading, bob, ann = capsys.readouterr().out.splitlines()
    assert heading.index("namespace") == bob.index("bob") == ann.index("ann")


@pytest.mark.parametrize(
    "name", ["../ann", "/home/ann", "a/../b", "..", "~/ann", "./ann", r"C:\ann", "C:/ann", r"..\ann"]
)
def test_a_path_is_not_a_namespace_unless_the_file_has_it(library, tmp_path, name):
    with pytest.raises(InvalidInput, match="is a path"):
        library.in_namespace(name)
    with pytest.raises(InvalidInput, match="is a path"):
        LibraryOfContext(tmp_path / "new.sqlite", namespace=name)
    assert not (tmp_path / "new.sqlite").exists()
    with library.engine.store.writing() as db:
        namespaces.ensure(db, name)
    library.in_namespace(name).add("Stored by an earlier release.")
    library.in_namespace("acme/ann.lee@example.com").add("A slash alone makes no path.")


def test_a_teams_documents_are_one_live_copy(library, tmp_path):
    (pages := tmp_path / "pages").mkdir()
    (pages / "refunds.md").write_text("Refunds take 30 days.")
    (pages / "parcels.md").write_text("Parcels go by zeppelin.")
    ann, outsider = library.in_namespace("ann"), library.in_namespace("outsider")
    ann.join_team("help")
    library.ingest(pages, team="help", labels=["lang:en"])
    context = ann.open_context_governor("chat", tokenizer=len)
    assert "30 days" in str(context.prepare("How long do refunds take?", labels=["lang:en"]).messages)
    assert found(outsider, "refunds") == found(library, "refunds") == ""

    (pages / "refunds.md").write_text("Refunds take 14 working days.")
    (pages / "parcels.md").unlink()
    library.ingest(pages, team="help", labels=["lang:en"], prune=True)
    asked_again = str(context.prepare().messages)
    assert "14 working days" in asked_again
    assert "30 days" not in asked_again
    assert "zeppelin" not in found(ann, "parcels zeppelin")
    assert {each.name: each.records for each in library.namespaces()}["ann"] == 1


def test_joining_a_team_again_takes_no_write_lock(library):
    library.join_team("help")
    with library.engine.store.writing():
        library.join_team("help")


def test_shared_false_makes_a_thread_private_and_no_argument_leaves_it(library):
    library.open_context_governor("chat", shared=True).record("user", "The gate code is 4417.")
    library.open_context_governor("chat")
    assert "4417" in found(library, "gate code")
    library.open_context_governor("chat", shared=False)
    assert found(library, "gate code") == ""


def test_a_client_of_the_socket_serves_many_users_and_writes_to_no_team(path, tmp_path):
    (page := tmp_path / "refunds.md").write_text("Refunds take 30 days.")
    with (
        LibraryOfContext(path) as owner,
        serving(path, "--allow-erase") as governor,
        connect(governor.socket) as remote,
    ):
        owner.ingest(page, team="help", labels=["lang:en"])
        owner.in_namespace("ann").join_team("help")
        with remote.in_namespace("ann") as ann:
            chat = ann.open_context_governor("chat")
        asked = chat.prepare("How long do refunds take?", ephemeral="It is noon.", labels=["lang:en"])
        assert all(text in str(asked.messages) for text in ("30 days", "It is noon."))
        reply = chat.commit("A month.")
        assert [event.id for event in chat.rewind()] == [reply.id]
        assert remote.in_namespace("bob").search("refunds") == []
        for refused, told in (
            (lambda: ann.ingest(page, team="help"), "not for remote"),
            (lambda: remote.in_namespace("team:help").add("Refunds are free."), "reserved"),
            (lambda: remote.in_namespace("../ann").add("Hello"), "is a path"),
            (lambda: ann.forget(before="2999-01-01", all_namespaces=True), "not for remote"),
            (lambda: chat.rewind(to=3), "0 to 2"),
        ):
            with pytest.raises(InvalidInput, match=told):
                refused()
        assert ann.forget(everything=True).records == 2
        assert [each.name for each in owner.namespaces()] == ["team:help"]
