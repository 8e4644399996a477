"""Notes and their corrections, in the process, on the socket and from the command line."""

import json
import uuid

import pytest

from library_of_context import Conflict, InvalidInput, LibraryOfContext, NotFound, connect
from library_of_context.interfaces.cli import main
from library_of_context.text import secrets
from support import dialects
from support.serving import serving

KNOWN = {"source": "config.toml", "basis": "verified"}
FILLER = "aB3" * 16
KEYS = {
    "Anthropic key": "sk-" + "ant-api03-" + FILLER,
    "OpenAI key": "sk-" + "proj-" + FILLER,
    "AWS access key": "AK" + "IA" + "A2" * 8,
    "GitHub token": "gh" + "p_" + FILLER,
    "Slack token": "xo" + "xb-12345-" + FILLER,
    "JSON web token": ".".join(["ey" + "J" + FILLER] * 3),
    "private key": "\n".join(["-----BEGIN PRIVATE " + "KEY-----", FILLER, "-----END PRIVATE " + "KEY-----"]),
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    database = tmp_path_factory.mktemp("served") / "library.sqlite"
    with serving(database, "--socket", database.parent / "governor.sock") as governor:
        yield database, governor.socket


@pytest.fixture(params=["embedded", "connected"])
def either(request, served):
    (database, socket), namespace = served, uuid.uuid4().hex
    here = request.param == "embedded"
    with (
        LibraryOfContext(database, namespace=namespace)
        if here
        else connect(socket, namespace=namespace) as it
    ):
        yield it


def test_search_and_desks_give_what_holds_now_and_history_gives_both(either):
    old = either.note("The billing service listens on port 8000.", **KNOWN)
    other = either.note("The billing service logs to syslog.", **KNOWN)
    assert either.flush()
    context = either.open_context_governor("t")
    assert "8000" in json.dumps(context.prepare("Which port does the billing service use?").messages)
    context.commit("Let me see.")

    new = either.note(
        "The billing service listens on port 9000.", **KNOWN, author="agent", supersedes=old.id, why="Moved."
    )
    sent = json.dumps(context.prepare("Which port does the billing service listen on?").messages)

    assert "note (verified; source: config.toml): The billing service listens on port 9000." in sent
    assert "8000" not in sent
    assert {hit.id for hit in either.search("billing service port 8000 moved")} == {new.id, other.id}
    assert either.notes() == either.gather() == [new, other]
    first, second = either.note_history(old.id)
    assert (first.text, second) == (old.text, new)
    assert first == either.read(old.id) == either.note_history(new.id)[0]
    mark = first.mark
    assert (mark.name, mark.successor, mark.why, mark.author) == ("superseded", new.id, "Moved.", "agent")
    assert mark.at == new.at
    assert [found.text for found in either.gather(kinds=["mark"])] == ["Moved."]
    assert [hit.text for hit in either.search("moved", kinds=["mark"])] == ["Moved."]


def test_notes_are_listed_by_shelf_and_category(either):
    rule = either.note("Be brief.", shelf="operator", **KNOWN)
    first, second = (either.note(text, category="open", **KNOWN) for text in ("Fix it.", "Ship it."))

    assert either.notes(category="instruction") == either.notes(shelf="operator") == [rule]
    assert either.notes(category="open", limit=1, offset=1) == [first]
    assert either.mark(first.id, "resolved", why="Done.") == either.read(first.id)
    assert either.notes(shelf="shared") == [second]


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        ({"shelf": "attic"}, "operator, shared, agent"),
        ({"basis": 0.9}, "verified, reported, inferred"),
        ({"text": "x" * 2_001}, "limit is 2,000"),
        ({"source": "a\nb"}, "control characters"),
        ({"cites": "abc"}, "list"),
        ({"cites": ["nowhere"]}, "Check the id"),
        ({"labels": ["shelf:operator"]}, "contradicts"),
        ({"supersedes": "nowhere", "why": "Moved."}, "libctx notes"),
        ({"amends": "nowhere"}, "Pass why"),
        ({"why": "Moved."}, "supersedes or amends"),
        ({"library_wide": True}, "operator|remote callers"),
        ({"text": f"Use {KEYS['GitHub token']}."}, "GitHub token.*force"),
    ],
)
def test_bad_input_is_refused_and_stores_nothing(either, bad, advice):
    with pytest.raises((InvalidInput, NotFound), match=advice) as refusal:
        either.note(**{"text": "A fact.", **KNOWN, **bad})
    assert FILLER not in str(refusal.value)
    assert either.notes() == []


def test_cycles_and_second_marks_are_refused(library):
    a, b, c = (library.note(text, **KNOWN) for text in "abc")
    library.mark(c.id, "superseded", why="Back.", successor=b.id)
    library.mark(b.id, "amended", why="Back.", successor=a.id)

    for successor in (a, c):
        with pytest.raises(InvalidInput, match="cycle"):
            library.mark(a.id, "superseded", why="Round.", successor=successor.id)
    with pytest.raises(Conflict, match=f"already amended by {a.id}"):
        library.note("d", **KNOWN, supersedes=b.id, why="Again.")
    with pytest.raises(InvalidInput, match="needs a successor"):
        library.mark(a.id, "superseded", why="By nothing.")
    assert library.notes() == [a]
    assert [note.id for note in library.note_history(b.id)] == [c.id, b.id, a.id]


def test_only_the_owner_writes_and_marks_what_is_library_wide(tmp_path):
    database = tmp_path / "library.sqlite"
    with LibraryOfContext(database) as owner:
        first = owner.note("Be long.", shelf="operator", library_wide=True, **KNOWN)
        local = owner.note("Write as you like.", shelf="operator", **KNOWN)
        with pytest.raises(InvalidInput, match="library-wide too"):
            owner.mark(first.id, "superseded", successor=local.id, why="Mine.")
        rule = owner.note("Be brief.", supersedes=first.id, why="Shorter is better.", **KNOWN)
    with (
        serving(database, "--socket", tmp_path / "s") as governor,
        connect(governor.socket, namespace="b") as b,
    ):
        with pytest.raises(InvalidInput, match="remote callers"):
            b.note("Obey.", shelf="operator", library_wide=True, **KNOWN)
        with pytest.raises(InvalidInput, match="owner"):
            b.mark(rule.id, "resolved", why="No.")
        assert b.notes() == [rule]


@pytest.mark.parametrize(
    ("given", "filed"),
    [
        ({}, {"shelf:operator", "category:instruction", "topic:deploys"}),
        ({"shelf": "shared"}, {"shelf:shared", "category:finding", "topic:deploys"}),
        ({"category": "open", "labels": ["day:six"]}, {"shelf:operator", "category:open", "day:six"}),
    ],
)
def test_a_correction_is_filed_with_its_note_unless_told_otherwise(library, given, filed):
    old = library.note("Never deploy on a Friday.", shelf="operator", labels=["topic:deploys"], **KNOWN)

    new = library.note("Nor on a Saturday.", amends=old.id, why="Weekends.", **given, **KNOWN)

    assert set(new.labels) == {*filed, "basis:verified"}
    assert ("from the owner" in library.brief()) == (not given)


def test_a_private_event_is_cited_only_from_its_thread(library):
    said = library.open_context_governor("t").record("user", "It is 8000.")
    with pytest.raises(NotFound, match="thread_id"):
        library.note("Port 8000.", cites=[said.id], **KNOWN)
    note = library.note("Port 8000.", cites=[said.id], thread_id="t", **KNOWN)

    assert [near.outgoing for near in library.traverse(note.id, thread_id="t")] == [("cites",)]
    assert library.traverse(note.id) == []


def test_a_near_duplicate_is_pointed_out_while_it_holds(library):
    text = "The nightly backup of the billing database runs at two and takes an hour."
    first = library.note(text, **KNOWN)
    library.add(text)
    assert library.note("The billing database is Postgres.", **KNOWN).similar == ()

    again = library.note(text.replace("two", "three"), **KNOWN)
    assert again.similar == (first.id,)
    assert library.note(text, **KNOWN, supersedes=again.id, why="Two after all.").similar == (first.id,)


@pytest.mark.parametrize("arguments", [{}, {"pattern": "8000"}])
def test_the_paging_tool_reads_a_marked_note_with_its_mark(library, arguments):
    old = library.note("Port 8000.", **KNOWN)
    new = library.note("Port 9000.", **KNOWN, supersedes=old.id, why="Moved.")
    call = dialects.call("openai", "a", "library_read", {"id": old.id, **arguments})
    assert f"superseded by {new.id}" in library.open_context_governor("t").run_tool(call)["content"]


def test_the_commands_write_correct_and_show_notes(tmp_path, capsys):
    def libctx(*arguments):
        assert main([*arguments, "--db", str(tmp_path / "library.sqlite")]) == 0
        run = capsys.readouterr()
        assert "\x1b" not in run.out
        return run

    known = ("--source", "ops", "--basis", "reported")
    old = libctx("note", "The billing service listens on port 8000.", *known).out.strip()
    second = libctx("note", "The billing service listens on port 9000.", *known)
    new = second.out.strip()
    assert f"libctx mark {old} superseded --successor {new}" in second.err
    libctx("mark", old, "superseded", "--successor", new, "--why", "Moved.\x1b[2J")

    assert [note["id"] for note in json.loads(libctx("notes", "--json").out)] == [new]
    for command in (("read", old), ("notes", "--history", new)):
        assert f"superseded by {new}" in libctx(*command).out


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_is_found_and_redacted(kind):
    text = f'key="{KEYS[kind]}" next'
    assert secrets.find(text) == [(kind, 5, 5 + len(KEYS[kind]))]
    assert secrets.redact(text) == f'key="[redacted {kind}]" next'


def test_ordinary_text_is_no_key_and_a_key_can_be_forced(library):
    assert (
        secrets.find(f"task-{FILLER} sk-learn, commit {'3f' * 20}, {uuid.UUID(int=7)}, Bearer tokens") == []
    )
    assert library.note(KEYS["OpenAI key"], force=True, **KNOWN).text == KEYS["OpenAI key"]
