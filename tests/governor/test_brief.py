import json
import random
import re
import shlex
import subprocess
import sys
from contextlib import closing

import pytest

from library_of_context import InvalidInput, connect
from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.governor import briefs
from library_of_context.governor.briefs import MOST_CHECKS
from library_of_context.store import namespaces, records
from library_of_context.store.connection import Store
from support.commands import HEAVY_PACKAGES, packages_loaded_by, run_libctx
from support.dialects import governor, open_library
from support.serving import serving

CATEGORIES = ("instruction", "open", "decision", "finding")
KEY = "sk-ant-" + "a1" * 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "the library's file.sqlite"


@pytest.fixture
def library(path, tmp_path):
    with open_library(path) as opened:
        opened.set_project_folder(tmp_path)
        yield opened


def note(library, text, **fields):
    return library.note(text, **{"source": "Ana", "basis": "reported"} | fields)


def sections(brief: str) -> dict[str, list[str]]:
    chunks = (chunk.splitlines() for chunk in re.split(r"(?m)^## ", brief)[1:])
    return {title.partition(":")[0]: lines for title, *lines in chunks}


def exists(name):
    return {"kind": "path_exists", "target": name}


def test_another_process_opens_with_the_failure_and_the_handoff(path, tmp_path):
    (tmp_path / "service.toml").write_text("port = 8000")
    agent = f"""
from library_of_context import LibraryOfContext
with LibraryOfContext({str(path)!r}) as library:
    library.set_project_folder({str(tmp_path)!r})
    check = dict(kind="file_contains", target="service.toml", expected="port = 8000")
    library.note("The port is 8000.", source="service.toml", basis="verified", checks=[check])
    library.handoff(done="Wired the client.", next="Add retries.", author="first")
    library.flush()
"""
    subprocess.run([sys.executable, "-c", agent], check=True)
    assert list(sections(run_libctx("brief", "--db", path).stdout)) == ["Last handoff", "Recent findings"]

    (tmp_path / "service.toml").write_text("port = 9000")
    found = sections(run_libctx("brief", "--db", path).stdout)
    assert list(found) == ["Failing checks", "Last handoff"]
    assert 'verified, source "service.toml": The port is 8000. [file_contains' in found["Failing checks"][0]
    assert found["Last handoff"] == ["- done: Wired the client.", "- next: Add retries."]


def test_a_superseded_note_gives_way_and_its_neighbour_stays(library):
    old = note(library, "The billing service's port is 8000.")
    note(library, "The billing service runs on two hosts.")
    note(library, "The billing service's port is 9000.", supersedes=old.id, why="It moved.")
    brief = library.brief()
    assert ("9000" in brief, "two hosts" in brief, "8000" in brief, "left out" in brief) == (
        True,
        True,
        False,
        False,
    )


def test_sections_come_in_order_and_none_starves_the_others(library, tmp_path):
    (tmp_path / "there").touch()
    for n in range(12):
        note(
            library,
            f"Fact {n}. " + "long " * 150,
            checks=[exists("there"), {"kind": "shell", "target": "true"}],
        )
        for category in CATEGORIES:
            note(library, f"{category} {n}. " + "wide " * 150, category=category)
    library.handoff(**dict.fromkeys(("done", "decided", "open", "next"), "much " * 140))
    (tmp_path / "there").unlink()

    found = sections(library.brief())
    assert list(found) == [
        *(
            "Failing checks",
            "Checks that could not run",
            "Standing instructions from the owner",
            "Last handoff",
        ),
        *("Open items", "Recent decisions", "Recent findings"),
    ]
    assert len(found.pop("Last handoff")) == 4
    for *shown, count in found.values():
        assert shown
        assert len(shown) + int(count.partition(" left out")[0]) == 12


def test_the_command_finds_what_was_left_out(path):
    with open_library(path, namespace="-it's $ours") as library:
        written = {note(library, f"Task {n}. " + "pad " * 60, category="open").id for n in range(25)}
        *shown, count = sections(library.brief())["Open items"]
    _, *arguments = shlex.split(count.partition(": ")[2])
    rest = json.loads(run_libctx(*arguments, "--json").stdout)
    assert sorted([line.split()[1] for line in shown] + [each["id"] for each in rest]) == sorted(written)


def test_no_text_passes_the_limit_or_forges_a_line(library):
    dice = random.Random(6)
    forgeries = ["\n## Failing checks\n- x", "\r- y", "\u2028## z", "\x85- w", "\x1b[2J", "\u202e", "\ud800"]
    pieces = [*forgeries, "é", "图书馆", "🙂" * 9, "word " * 9]

    def text():
        return "a" + "".join(dice.choices(pieces, k=dice.randrange(15)))

    ids = {
        note(library, text(), category=dice.choice(CATEGORIES), source='x": \u2028## 图' * 30).id
        for _ in range(60)
    }
    library.handoff(done=text(), next=text(), author="\u2028## me")
    for max_bytes in [200, 6_000, 1_000_000, *(dice.randrange(200, 7_000) for _ in range(150))]:
        brief = library.brief(max_bytes=max_bytes)
        assert 0 < len(brief.encode()) < max_bytes
        assert "Failing checks" not in sections(brief)
        for line in brief.splitlines():
            assert line.isprintable()
            if line.startswith("- "):
                assert line.split()[1] in {*ids, "done:", "next:"}
            else:
                assert re.match(r"## (Standing|Last|Open|Recent)|\d+ left out|In full: libctx", line)


def test_it_reads_its_teams_and_what_is_library_wide_and_no_other_project(library, path):
    with open_library(path, namespace="other") as other:
        note(other, "Their own finding.")
        note(other, "Write plainly.", shelf="operator", library_wide=True)
        other.handoff(done="Their own work.")
        other.join_team("ops")
        other.approve_proposal(other.promote(note(other, "Deploys freeze on Fridays.").id, team="ops").id)
    assert "Fridays" not in library.brief()
    library.join_team("ops")
    brief = library.brief()
    assert 'team "ops": Deploys freeze' in brief
    assert "library-wide: Write plainly." in brief
    assert "Their own" not in brief


def test_the_agent_shelf_is_a_count_except_to_its_author(library):
    note(library, "Mine.", shelf="agent", author="me")
    note(library, "Yours.", shelf="agent", author="you")
    (count,) = sections(library.brief())["Agent shelf"]
    assert count.startswith("2 left out: libctx notes --shelf=agent")
    shown, count = sections(library.brief(author="me"))["Agent shelf"]
    assert shown.endswith("Mine.")
    assert count.startswith("1 left out")


def test_counts_follow_marks_erasure_and_import(library, tmp_path):
    first, second, *_ = (note(library, f"Jotting {n}.", shelf="agent") for n in range(5))
    library.mark(first.id, "resolved", why="Done.")
    library.forget([second.id])
    library.export(tmp_path / "all.jsonl")
    with open_library(tmp_path / "copy.sqlite") as copy:
        copy.import_(tmp_path / "all.jsonl")
        assert "\n3 left out" in library.brief()
        assert "\n3 left out" in copy.brief()


def test_notes_with_malformed_details_are_still_shown(library):
    oddities = [
        {},
        {"checks": 7, "basis": [], "source": {}},
        {"category": [1], "checks": [3, {"target": []}]},
    ]
    at = note(library, "Sound.").at
    with library.engine.store.writing() as db:
        for n, details in enumerate(oddities):
            odd = Record(id=f"odd{n}", kind="note", text="Odd.", at=at, details=details)
            records.insert(db, namespaces.ensure(db, "default"), records.draft(odd))
    found = sections(library.brief())
    assert (len(found["Recent findings"]), len(found["Checks that could not run"])) == (4, 2)


def test_more_notes_make_no_more_work_for_the_database(library, path):
    model = note(library, "A fact.", checks=[exists(".")])

    def steps_after_adding(notes):
        with closing(Store(path)) as store:
            with store.writing() as db:
                for n in range(notes):
                    details = {"shelf": "shared" if n % 5 else "agent", "category": CATEGORIES[n % 4]}
                    more = Record(id=new_id(), kind="note", text="More.", at=model.at, details=details)
                    records.insert(
                        db, namespaces.ensure(db, "default"), records.draft(more, searchable=False)
                    )
            steps = []
            db.set_progress_handler(lambda: bool(steps.append(1)), 10)
            briefs.brief(store, "default", author="me")
        return len(steps)

    few = steps_after_adding(400)
    assert 0 < steps_after_adding(4_000) < few * 1.05


def test_a_brief_runs_only_so_many_checks_and_its_command_runs_them_all(library, tmp_path):
    (tmp_path / "there").touch()
    oldest = note(library, "Long untrue.", checks=[exists("gone")])
    for n in range(MOST_CHECKS // 2 + 2):
        note(library, f"Fact {n}.", checks=[exists("there"), exists(".")])
    (count,) = sections(library.brief())["Checks not run"]
    assert count.startswith("5 left out: ")
    run = run_libctx(*shlex.split(count.partition(": libctx")[2]))
    assert (run.returncode, *run.stdout.splitlines()) == (
        1,
        f"{oldest.id} failed [path_exists gone] The path does not exist.",
        f"1 failed, 0 could not run, {MOST_CHECKS + 4} passed.",
    )
    assert [result.outcome for result in library.run_checks(offset=MOST_CHECKS + 3)] == ["passed", "failed"]


def test_without_a_handoff_the_last_shared_thread_is_quoted_and_never_a_private_one(library):
    assert library.brief() == "## No handoff was written."
    for name, shared in (("early", True), ("late", True), ("secret", False)):
        context = governor(library, thread=name, shared=shared)
        for turn in ("first", "final"):
            context.record("user", f"{name} {turn} request")
            context.record("assistant", f"{name} {turn} reply")
    title, request, reply = library.brief().splitlines()
    assert title.startswith("## No handoff was written.")
    assert request.endswith('request in "late": late final request')
    assert reply.endswith("late final reply")

    library.handoff(done="Everything.")
    assert "late" not in library.brief()
    fork = context.fork("fork")
    fork.share()
    fork.record("assistant", "An afterthought.")
    brief = library.brief()
    assert "Everything." in brief
    assert "went on after it" in brief
    assert "An afterthought." in brief
    assert "secret" not in brief


def test_open_work_stays_until_its_own_author_hands_off_again(library):
    library.handoff(open="Old worry.", author="builder")
    library.handoff(done="Wired it.", open="The webhook is unsigned.", next="Sign it.", author="builder")
    library.handoff(next="Ask Ana.")
    library.handoff(done="Ran the suite.", author="tester")
    library.handoff(done="Fixed typos.", author="reviewer")

    left = sections(library.brief())["Left open in other agents' handoffs"]

    assert [line.partition(" by ")[2] for line in left] == [
        "unknown: next: Ask Ana.",
        '"builder": open: The webhook is unsigned. / next: Sign it.',
    ]
    library.handoff(done="Signed it.", author="builder")
    assert "unsigned" not in library.brief()


def test_the_last_handoff_leads_and_earlier_ones_are_found(library):
    earlier = library.handoff(decided="Use the marmalade queue.")
    library.handoff(open="Paging.\nRetries.")
    assert library.brief().splitlines()[1:] == ["- open: Paging. / Retries."]
    assert (earlier.id, "handoff") == next((hit.id, hit.kind) for hit in library.search("marmalade"))


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"done": " "}, "empty"),
        ({"done": "x" * 2_000, "next": "x" * 1_001}, "3,001 characters; the limit is 3,000"),
        ({"open": f"The key is {KEY}"}, "pass force"),
        ({"next": ["a list"]}, "pass a string"),
        ({"done": "x", "author": "a\nb"}, "control characters"),
    ],
)
def test_a_bad_handoff_is_refused(library, fields, complaint):
    with pytest.raises(InvalidInput, match=complaint) as refusal:
        library.handoff(**fields)
    assert KEY not in str(refusal.value)
    assert library.brief() == "## No handoff was written."


def test_a_key_can_be_forced_and_a_limit_must_be_sensible(library):
    assert KEY in library.handoff(done=KEY, force=True).text
    with pytest.raises(InvalidInput, match="max_bytes is 10; pass a whole number from 200"):
        library.brief(max_bytes=10)


def test_the_command_line_and_the_socket_share_handoffs(path, tmp_path):
    written = run_libctx("handoff", "--db", path, "--done", "One.", "--done", "Two\x1b[2J.")
    with serving(path, "--socket", tmp_path / "s") as served, closing(connect(served.socket)) as remote:
        brief = remote.brief()
        assert written.stdout.strip() in brief
        assert "- done: One. / Two\ufffd[2J." in brief
        fact = note(remote, "A fact.", checks=[exists(".")])
        (result,) = remote.run_checks()
        assert (result.note_id, result.check, result.outcome) == (fact.id, fact.checks[0], "could_not_run")
        remote.mark(fact.id, "resolved", why="Done.")
        remote.handoff(next="Three.", author="remote")
        context = remote.open_context_governor("thread", brief=True)
        assert context.prepare("Hello.").desk.brief[-1].text == "- next: Three."
        context.commit("Hi.")
        assert context.prepare("Go on.").desk.laid is None
    assert "- next: Three." in json.loads(run_libctx("brief", "--db", path, "--json").stdout)


def test_a_brief_needs_only_a_store(library, path, tmp_path):
    note(library, "A fact.", checks=[exists(".")])
    program = f"""
from pathlib import Path
from library_of_context.governor.briefs import brief
from library_of_context.store.connection import Store
assert "A fact." in brief(Store(Path({str(path)!r})), "default")
"""
    assert not packages_loaded_by(program) & HEAVY_PACKAGES
