"""Promotion, proposals and membership, as their users meet them."""

import json
import re
import subprocess
from contextlib import ExitStack

import pytest

from library_of_context import Conflict, InvalidInput, LibraryOfContext, NotFound, connect
from library_of_context.interfaces.cli import main
from support.indexing import WordEmbedder
from support.serving import serving

FACT = "The staging database listens on port 6543."
QUESTION = "Which port does the staging database listen on?"


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:
        yield lambda namespace, file="library": stack.enter_context(
            LibraryOfContext(tmp_path / f"{file}.sqlite", namespace=namespace, embedder=WordEmbedder())
        )


@pytest.fixture
def members(opened):
    both = opened("api"), opened("web")
    for member in both:
        member.join_team("platform")
    return both


def shared(library, record, team="platform"):
    return library.approve_proposal(library.promote(record.id, team=team).id)


def noted(library, text, **more):
    return library.note(text, source="ops", basis="verified", **more)


def paged(context, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call-{len(context.history())}", "type": "function", "function": function}
    context.commit({"role": "assistant", "tool_calls": [call]})
    return context.run_tool(call)


def test_a_promoted_event_says_where_it_came_from_and_leads_no_further(opened):
    library = opened("api")
    event = library.open_context_governor("hush-thread").record("user", FACT, name="ana")
    promotion = library.promote(event.id, thread_id="hush-thread", author="bot")
    assert library.promote(event.id, thread_id="hush-thread", author="another") == promotion
    copy = library.read(promotion.record_id)
    assert (copy.kind, copy.text, copy.author, copy.at) == ("text", FACT, "ana", event.at)
    assert copy.details["promoted"] == {
        "by": "bot",
        "at": promotion.promoted_at.isoformat(),
        "namespace": "api",
        "scope": "thread",
        "kind": "event",
        "role": "user",
    }
    assert event.id not in repr(copy)
    assert library.traverse(copy.id) == []
    assert library.traverse(copy.id, thread_id="hush-thread")[0].outgoing == ("copy_of",)


@pytest.mark.parametrize("forgotten", ["event", "project copy"])
def test_erasure_follows_every_copy(members, forgotten):
    api, web = members
    event = api.open_context_governor("t").record("user", FACT)
    copy = api.promote(event.id, thread_id="t")
    approved = shared(api, copy)
    assert api.promote(event.id, thread_id="t", team="platform") == approved
    api.forget([event.id if forgotten == "event" else copy.id], thread_id="t")
    assert web.gather() == api.gather() == api.proposals(status=None) == []


def test_calls_and_parts_become_text_and_the_rest_is_refused(members, tmp_path):
    api, web = members
    (folder := tmp_path / "docs").mkdir()
    (folder / "ports.md").write_text(f"# Ports\n\n{FACT}\n")
    api.ingest(folder)
    (part,), (file,) = api.gather(kinds=["part"]), api.gather(kinds=["file"])
    copy = web.read(shared(api, part).record_id)
    assert (copy.kind, copy.text, copy.heading, copy.labels) == ("text", part.text, part.heading, ())

    context = api.open_context_governor("t")
    context.prepare(paged(context, "library_read", id=part.id))
    call, answer = context.history()
    assert api.promote(call.id, thread_id="t").kind == "text"
    erased, marked = api.add("gone"), noted(api, "Old news.")
    api.forget([erased.id])
    api.mark(marked.id, "resolved", why="Done.")
    for record, error, words in [
        (file, InvalidInput, "parts"),
        (answer, InvalidInput, "quotes"),
        (copy, InvalidInput, "own records"),
        (erased, NotFound, "Check the id"),
        (marked, Conflict, "resolved"),
    ]:
        with pytest.raises(error, match=words):
            api.promote(record.id, thread_id="t", team="platform")
    with pytest.raises(NotFound):
        api.promote(call.id, team="platform")
    with pytest.raises(InvalidInput, match="Name a team"):
        api.promote(part.id)
    with pytest.raises(InvalidInput, match="only a member"):
        api.promote(part.id, team="finance")


def test_a_proposal_waits_for_the_owner_who_can_change_their_mind(members):
    api, web = members
    record = api.add(FACT)
    proposal = api.promote(record.id, team="platform")
    assert web.proposals() == [proposal]
    assert (proposal.status, proposal.record_id, web.gather()) == ("proposed", None, [])
    assert api.withdraw_proposal(proposal.id).status == "withdrawn"
    assert api.promote(record.id, team="platform").status == "withdrawn"
    approved = api.approve_proposal(proposal.id)
    assert api.approve_proposal(proposal.id) == approved
    assert web.read(approved.record_id).text == FACT
    assert api.withdraw_proposal(approved.record_id) == api.withdraw_proposal(proposal.id)
    for id_ in (proposal.id, approved.record_id):
        with pytest.raises(NotFound):
            web.read(id_)
    with pytest.raises(NotFound, match="No proposal"):
        api.approve_proposal(record.id)


@pytest.mark.parametrize("ending", ["withdrawn", "left"])
@pytest.mark.parametrize("route", ["recalled", "paged"])
def test_what_is_taken_back_leaves_desks_and_stored_answers(members, opened, ending, route):
    api, web = members
    approved, context = shared(api, api.add(FACT)), web.open_context_governor("t")
    context.prepare(
        QUESTION if route == "recalled" else paged(context, "library_read", id=approved.record_id)
    )
    context.commit("Noted.")
    assert "6543" in repr(context.latest_request())
    if ending == "left":
        opened("web").leave_team("platform")
    else:
        api.withdraw_proposal(approved.id)
    assert "6543" not in repr([context.latest_request(), context.history(), context.prepare(QUESTION)])


def test_leaving_keeps_the_desks_that_hold_nothing_of_the_team(members):
    api, web = members
    context = web.open_context_governor("t")
    request = context.prepare("Good morning.")
    shared(api, api.add(FACT))
    web.leave_team("platform")
    assert context.latest_request().messages == request.messages
    with pytest.raises(NotFound, match="not in the team"):
        web.leave_team("platform")


def test_a_mark_reaches_copies_and_names_only_a_successor_that_the_team_has(members):
    api, web = members
    api.join_team("data")
    old = noted(api, FACT, cites=[api.add("Private evidence.").id])
    copy, waiting = shared(api, old).record_id, api.promote(old.id, team="data")
    assert web.read(copy).cites == ()
    new = noted(api, "The port is now 7654.", supersedes=old.id, why="After the break-in.")
    seen = web.read(copy)
    assert (seen.state, seen.mark.name, seen.mark.successor) == ("retired", "superseded", None)
    assert web.notes() == web.search(QUESTION) == []
    assert "break-in" not in repr([seen, web.gather()])
    assert "superseded" in paged(web.open_context_governor("t"), "library_read", id=copy)["content"]
    with pytest.raises(Conflict, match="no longer holds"):
        api.approve_proposal(waiting.id)
    successor = shared(api, new).record_id
    assert web.read(copy).mark.successor == successor
    assert [note.id for note in web.note_history(successor)] == [copy, successor]


def test_a_withdrawn_note_leaves_the_brief_and_the_teams_shelf(members, tmp_path):
    api, web = members

    def shelf():
        return "".join(file.read_text() for file in tmp_path.glob("*-shelves/team-platform*/*.md"))

    approved = shared(api, noted(api, FACT, category="decision"))
    assert FACT in shelf()
    assert FACT in web.brief()
    api.withdraw_proposal(approved.id)
    assert FACT not in shelf() + web.brief()


def test_a_reader_gets_a_note_once_however_many_teams_have_it(members, opened, tmp_path):
    api, web = members
    api.set_project_folder(tmp_path)
    (ports := tmp_path / "ports").touch()
    own = noted(api, FACT, checks=[{"kind": "path_exists", "target": "ports"}])
    for member in members:
        member.join_team("data")
    first, second = (shared(api, own, team) for team in ("platform", "data"))
    api.export(file := tmp_path / "all.jsonl", all_namespaces=True)
    (moved := opened("api", "moved")).import_(file, all_namespaces=True)
    for reader, id_ in ((api, own.id), (moved, own.id), (web, first.record_id)):
        assert [each.id for each in reader.notes() + reader.gather()] == [id_, id_]
        assert {each.count for each in reader.labels()} == {1}
    for reader in members:
        assert (reader.brief().count(FACT), "left out" in reader.brief()) == (1, False)
    ports.unlink()
    assert "Recent findings" not in api.brief()
    api.withdraw_proposal(first.id)
    assert [each.id for each in web.notes()] == [second.record_id]


def test_the_teams_shelf_is_told_of_a_late_successor_and_of_a_former_members_mark(members, tmp_path):
    api, _ = members
    copy = shared(api, old := noted(api, FACT)).record_id
    new = noted(api, "Use port 7654.", shelf="operator", supersedes=old.id, why="It moved.")
    (file,) = tmp_path.glob("*-shelves/team-platform*/shared.md")
    before, inode = file.read_text(), file.stat().st_ino
    successor = shared(api, new).record_id
    assert file.read_text() == f"{before}\n## {copy}: successor named\n\n    successor: {successor}\n"
    assert file.stat().st_ino == inode
    api.leave_team("platform")
    api.mark(new.id, "resolved", why="Gone.")
    assert f"## {successor}: marked resolved" in file.with_name("operator.md").read_text()


def test_unsharing_takes_a_thread_out_of_others_stored_answers_and_not_its_forks(opened):
    library = opened("api")
    lender = library.open_context_governor("lender", shared=True)
    event = lender.record("user", FACT)
    asker, fork = library.open_context_governor("asker"), lender.fork("fork")
    fork.share(False)
    for context in (asker, fork):
        context.prepare(paged(context, "library_read", id=event.id))
        context.commit("Noted.")
    askers_fork = asker.fork("second")
    askers_fork.prepare("Go on.")
    assert "6543" in repr(askers_fork.latest_request())
    lender.share(False)
    for context in (asker, askers_fork):
        assert "6543" not in repr([context.latest_request(), context.history(), context.prepare(QUESTION)])
    assert FACT in fork.history()[-2].text


@pytest.mark.parametrize("file", ["library", "moved"])
def test_forgetting_leaves_no_byte_of_notes_marks_checks_or_handoffs(members, opened, tmp_path, file):
    api, web = members
    api.set_project_folder(tmp_path)
    old = noted(api, "zqold", labels=["a:zqlabel"], checks=[{"kind": "shell", "target": "echo zqcheck"}])
    shared(api, old)
    new = noted(api, "zqnew", supersedes=old.id, why="zqwhy", author="zqauthor")
    api.approve_proposal(api.promote(new.id, team="platform", author="zqpromoter").id)
    wide = noted(api, "zqwide", shelf="operator", library_wide=True)
    wider = noted(api, "zqwider", shelf="operator", library_wide=True, amends=wide.id, why="zqreason")
    handoff = api.handoff(done="zqdone")
    api.export(exported := tmp_path / "all.jsonl", all_namespaces=True)
    if file == "moved":
        api, web = opened("api", file), opened("web", file)
        assert api.import_(exported, all_namespaces=True).skipped == 0
    assert [each.text for each in web.notes()] == ["zqwider", "zqnew"]
    for member in (api, web):
        assert "zqwider" in repr(member.open_context_governor("t", brief=True).prepare("Hello."))

    def remains():
        places = [*tmp_path.glob(f"{file}.sqlite*"), *tmp_path.glob(f"{file}.sqlite-shelves/*/*")]
        words = r"zq(?:old|label|check|new|why|author|promoter|wide|reason|done)"
        return {word for place in places if place.is_file() for word in re.findall(words, read(place))}

    def read(place):
        # In another process: closing a database file here would drop this one's locks on it.
        return subprocess.run(["cat", place], capture_output=True, check=True).stdout.decode("latin-1")

    assert len(remains()) == 10
    with pytest.raises(InvalidInput, match=r"--namespace '\*'"):
        api.forget([old.id, wide.id])
    assert api.forget([old.id, new.id, handoff.id]).leftovers == []
    assert opened("*", file).forget([wide.id, wider.id]).leftovers == []
    assert remains() == set()


def test_a_member_cannot_change_what_the_team_has(members):
    api, web = members
    copy, own = shared(api, noted(api, FACT)).record_id, web.add("Mine.")
    with pytest.raises(InvalidInput, match="team"):
        web.mark(copy, "resolved", why="I say so.")
    with pytest.raises(InvalidInput, match="team"):
        web.link(copy, own.id)
    with pytest.raises(InvalidInput, match="libctx team withdraw"):
        web.forget([copy])
    web.link(own.id, copy)
    assert own.id not in [related.record.id for related in api.traverse(copy)]
    web.forget(everything=True)
    assert api.read(copy).state == "current"


def test_teams_survive_an_export(members, opened, tmp_path):
    api, web = members
    kept, marked, taken_back = noted(api, FACT), noted(api, "Old news."), api.add("Taken back.")
    copies = [shared(api, record) for record in (kept, marked, taken_back)]
    api.withdraw_proposal(copies[2].id)
    api.mark(marked.id, "resolved", why="Done.")
    api.promote(api.add("Waiting.").id, team="platform")
    api.export(file := tmp_path / "all.jsonl", all_namespaces=True)
    moved_api, moved_web = opened("api", "moved"), opened("web", "moved")
    assert moved_api.import_(file, all_namespaces=True).skipped == 0
    assert moved_api.proposals(status=None) == api.proposals(status=None)
    assert (moved_web.teams(), moved_web.gather()) == (["platform"], web.gather())
    assert moved_web.read(copies[1].record_id).mark.name == "resolved"
    moved_api.forget([kept.id, marked.id])
    assert moved_web.gather() == []


def test_an_export_keeps_a_teams_successor_that_was_approved_after_the_mark(members, opened, tmp_path):
    api, web = members
    copy = shared(api, old := noted(api, FACT)).record_id
    shared(api, noted(api, "Use port 7654.", supersedes=old.id, why="It moved."))
    api.export(file := tmp_path / "all.jsonl", all_namespaces=True)
    opened("api", "moved").import_(file, all_namespaces=True)
    history = opened("web", "moved").note_history(copy)
    assert [note.text for note in history] == [FACT, "Use port 7654."]
    assert history == web.note_history(copy)


def test_flush_and_status_cover_the_teams(tmp_path):
    embedder = WordEmbedder(chokes_on=["6543."])
    with LibraryOfContext(tmp_path / "library.sqlite", namespace="team:platform", embedder=embedder) as team:
        team.add(FACT)
        with LibraryOfContext(tmp_path / "library.sqlite", namespace="web", embedder=embedder) as web:
            assert web.flush(0)
            web.join_team("platform")
            assert not web.flush(0)
            status = web.status()
    assert status["teams"] == ["platform"]
    assert status["queued_elsewhere"] == 1 or not status["healthy"]


def test_scores_and_filters_take_no_notice_of_namespaces(opened):
    # No more than the five that the ranker takes as its leaders, so that order breaks no tie among them.
    texts = [
        "Build alpha ran late.",
        "Build beta ran.",
        FACT,
        "The staging host is slow.",
        "A port was closed.",
    ]
    together, member, team = opened("one", "together"), opened("web"), opened("team:platform")
    member.join_team("platform")
    for n, text in enumerate(texts):
        for library in (together, team if n in (0, 3) else member):
            library.add(text, labels=[f"n:{n}"])
    assert together.flush()
    assert member.flush()
    for query in (QUESTION, "Which build ran late today?"):
        merged, whole = ({hit.text: hit.score for hit in each.search(query)} for each in (member, together))
        assert merged == pytest.approx(whole, abs=1e-4)
    assert [hit.text for hit in member.search(QUESTION, labels=["n:3"], limit=1)] == [texts[3]]


def test_a_copy_and_its_original_count_once(members):
    api, web = members
    context = api.open_context_governor("t")
    event = context.record("user", FACT)
    copy = api.promote(event.id, thread_id="t")
    for team in ("data", "platform"):
        api.join_team(team)
        web.join_team(team)
        shared(api, copy, team)
    assert [hit.id for hit in api.search(QUESTION, thread_id="t")] == [event.id]
    assert [hit.id for hit in api.search(QUESTION, thread_id="t", kinds=["text"])] == [copy.id]
    assert [hit.id for hit in api.search(QUESTION)] == [copy.id]
    assert len(web.search(QUESTION)) == 1
    for each in (context, api.open_context_governor("other"), web.open_context_governor("t")):
        assert repr(each.prepare(QUESTION).messages).count("6543") == 1


def test_a_remote_caller_proposes_and_cannot_write_around_the_owner(tmp_path):
    database = tmp_path / "library.sqlite"
    with LibraryOfContext(database, namespace="api") as owner:
        owner.join_team("platform")
    with serving(database) as governor, governor.http() as http:
        with connect(governor.socket, namespace="api") as remote:
            proposal = remote.promote(remote.add(FACT).id, team="platform", author="bot")
            assert (remote.teams(), proposal.status, proposal.promoted_by) == (
                ["platform"],
                "proposed",
                "bot",
            )
        for name in ("*", "team:platform", "proposals:platform"):
            with connect(governor.socket, namespace=name) as remote:
                for call in (remote.gather, lambda: remote.open_context_governor("t").record("user", "Hi.")):
                    with pytest.raises(InvalidInput, match="reserved"):
                        call()
        for method in ("approve_proposal", "withdraw_proposal", "join_team", "leave_team", "proposals"):
            assert http.post(f"/library/{method}", json={}).status_code == 404


def test_the_owner_decides_on_the_command_line(tmp_path, capsys):
    def libctx(*arguments):
        assert main([*arguments, "--db", str(tmp_path / "library.sqlite")]) == 0
        return capsys.readouterr().out

    with LibraryOfContext(tmp_path / "library.sqlite", embedder=WordEmbedder()) as library:
        record = library.add("Red\x1b[31m\nforged proposed: text")
    assert libctx("team", "join", "platform") == "Teams of default: platform\n"
    proposal = json.loads(libctx("promote", record.id, "--team", "platform", "--json"))["id"]
    assert libctx("team", "proposals").splitlines()[1:] == ["  | Red\\x1b[31m", "  | forged proposed: text"]
    assert "platform sees it" in libctx("team", "approve", proposal)
    assert "withdrawn" in libctx("team", "withdraw", proposal)
    assert libctx("team", "leave", "platform") == "Teams of default: none\n"
