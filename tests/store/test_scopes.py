"""No way of reading crosses a scope that it was not given, and each finds what is within it.

Every text is one unique word. The model knows who may see each from the rules alone, and shares no code
with the library. After each step that narrows a scope, and at the end, readers try every way there is.
"""

import json
import re
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from library_of_context import Conflict, LibraryOfContext, NotFound
from library_of_context.governor.queries import scope_of
from library_of_context.store.scope import VISIBLE
from support.indexing import WordEmbedder

PROJECTS, TEAMS = ("api", "web"), ("red", "blue")
QUESTION = "What about the topic?"
NARROWING = ("unshare", "withdraw", "leave", "rewind", "revise", "prune")
STEPS = ("say", "add", "note", "share", "fork", "promote", "propose", "approve", "join", *NARROWING)


@dataclass
class Thread:
    project: str
    name: str
    inherited: set[str] = field(default_factory=set)
    ancestors: set[str] = field(default_factory=set)
    shared: bool = False
    parent: "Thread | None" = None
    ephemeral: set[str] = field(default_factory=set)


@dataclass
class Entry:
    """A record that someone may see: of a thread, a project, a team, or the whole library (``*``)."""

    word: str
    home: str
    thread: Thread | None = None
    is_note: bool = False
    retired: bool = False
    """It was rewound, edited away or pruned, and can only be read by its id."""


class World:
    def __init__(self, folder: Path, stack: ExitStack):
        self.folder = folder
        self.owner = stack.enter_context(LibraryOfContext(folder / "library.sqlite", embedder=WordEmbedder()))
        self.libraries = {name: self.owner.in_namespace(name) for name in PROJECTS}
        self.threads = [Thread(project, name) for project in PROJECTS for name in ("one", "two")]
        self.entries: dict[str, Entry] = {}
        self.proposals: dict[str, Entry] = {}
        self.approved: dict[str, str] = {}
        self.members: set[tuple[str, str]] = set()
        self.ids: list[str] = []
        self.pages: dict[Path, Entry] = {}
        self.looked_up: set[str] = set()
        self.originals: dict[str, set[str]] = {}
        """For each copy, all that it was first made from."""
        self.retired_copies: set[str] = set()

    def visible(self, project, reader=None, *, by_id=False):
        def sees(id_, entry):
            if entry.retired and not by_id:
                return False
            if entry.thread is None:
                return entry.home in (project, "*") or (project, entry.home) in self.members
            if entry.home != project:
                return False
            if reader and entry.thread.name in reader.ancestors:
                return id_ in reader.inherited
            return entry.thread is reader or entry.thread.shared

        return {id_: entry for id_, entry in self.entries.items() if sees(id_, entry)}

    def context(self, project, name):
        return self.libraries[project].open_context_governor(name, token_budget=30_000)

    def keep(self, id_, entry):
        self.entries[id_] = entry
        self.ids.append(id_)

    def copied(self, copy, source):
        self.originals.setdefault(copy, {source, *self.originals.get(source, ())})

    def step(self, action, first, second):
        thread, team = pick(self.threads, first), pick(TEAMS, second)
        project, word = thread.project, f"zq{len(self.ids)}x"
        library, context = self.libraries[project], self.context(project, thread.name)
        text, labels = f"topic {word}", ["all:topic", f"word:{word}"]
        own = [id_ for id_, entry in self.visible(project, thread).items() if entry.home == project]
        match action:
            case "say":
                self.keep(context.record("user", text).id, Entry(word, project, thread))
            case "add":
                self.keep(library.add(text, labels=labels).id, Entry(word, project))
                if own:
                    library.link(self.ids[-1], pick(own, second), thread_id=thread.name)
            case "note":
                wide = second % 4 == 3
                note = library.note(
                    text, shelf="operator", source="s", basis="reported", labels=labels, library_wide=wide
                )
                self.keep(note.id, Entry(word, "*" if wide else project, is_note=True))
            case "share" | "unshare":
                thread.shared = action == "share"
                context.share(thread.shared)
            case "fork" if context.history():
                said = {id_ for id_, entry in self.entries.items() if entry.thread is thread}
                name = context.fork(f"{project}-fork-{len(self.threads)}").thread_id
                self.threads.append(
                    Thread(
                        project,
                        name,
                        thread.inherited | said,
                        thread.ancestors | {thread.name},
                        thread.shared,
                        thread,
                    )
                )
            case "promote" if events := [id_ for id_ in own if self.entries[id_].thread]:
                id_ = pick(events, second)
                copy = library.promote(id_, thread_id=thread.name)
                self.keep(copy.id, Entry(self.entries[id_].word, project))
                self.copied(copy.id, id_)
            case "propose" if own and (project, team) in self.members:
                entry = self.entries[id_ := pick(own, second // 2)]
                proposal = library.promote(id_, thread_id=thread.name, team=team)
                self.proposals[proposal.id] = Entry(entry.word, team, is_note=entry.is_note)
                self.ids.append(proposal.id)
                self.copied(proposal.id, id_)
            case "approve" if self.proposals:
                id_ = pick(list(self.proposals), second)
                with suppress(Conflict):  # Its original was taken back.
                    self.approved[id_] = library.approve_proposal(id_).record_id
                    retired = self.approved[id_] in self.retired_copies
                    self.keep(self.approved[id_], replace(self.proposals[id_], retired=retired))
                    self.copied(self.approved[id_], id_)
            case "withdraw" if self.proposals:
                library.withdraw_proposal(id_ := pick(list(self.proposals), second))
                self.entries.pop(self.approved.pop(id_, None), None)
            case "join":
                library.join_team(team)
                self.members.add((project, team))
            case "leave" if (project, team) in self.members:
                library.leave_team(team)
                self.members.remove((project, team))
            case "situate":
                assert word in str(context.prepare(ephemeral=text).messages)
                thread.ephemeral.add(word)
                self.ids.append("no record")
            case "rewind" if spoken := [each for each in self.threads if self.last_said(each)]:
                self.rewind(pick(spoken, first))
            case "publish":
                self.publish(self.folder / team / f"page-{len(self.ids)}.txt", word)
            case "revise" | "prune" if self.pages:
                self.pages.pop(page := pick(list(self.pages), second)).retired = True
                self.publish(page, word if action == "revise" else None)

    def last_said(self, thread):
        events = self.context(thread.project, thread.name).history()
        return events[-1] if events and self.entries[events[-1].id].thread is thread else None

    def rewind(self, thread):
        """A fork that had inherited the turn keeps it, as a record of its own. Promoted copies go."""
        last = self.last_said(thread)
        self.context(thread.project, thread.name).rewind(to=last.position - 1)
        (entry := self.entries[last.id]).retired = True
        for id_, promoted in self.entries.items():
            if promoted.thread is None and last.id in self.originals.get(id_, ()):
                promoted.retired = True
                self.retired_copies.add(id_)
        for fork in [each for each in self.threads if last.id in each.inherited]:
            [copy] = [e for e in self.context(fork.project, fork.name).history() if e.text == last.text]
            fork.inherited.remove(last.id)
            self.copied(copy.id, last.id)
            if fork.parent is thread:
                self.keep(copy.id, Entry(entry.word, fork.project, fork))
            else:
                fork.inherited.add(copy.id)

    def publish(self, page, word):
        """Writes or deletes a page in a team's folder. Another file stays, or nothing would be pruned."""
        page.parent.mkdir(exist_ok=True)
        (page.parent / "about.txt").write_text("These are our pages.")
        page.write_text(f"topic {word}") if word else page.unlink()
        self.owner.ingest(page.parent, team=page.parent.name, labels=["all:topic"], prune=True)
        if word:
            parts = self.owner.in_namespace(f"team:{page.parent.name}").gather(limit=200)
            self.pages[page] = Entry(word, page.parent.name)
            self.keep(next(part.id for part in parts if words(part) == {word}), self.pages[page])

    def check_rules_agree(self, project, thread):
        """The rule in SQL and the rule for recall's arrays admit the same passages."""
        with self.owner.engine.store.reading() as db:
            scope = scope_of(db, project, thread and thread.name)
        with self.owner.engine.indexes.using(scope.namespaces) as (db, indexes):
            query = f"""
                SELECT p.id FROM passages p JOIN records r ON r.seq = record
                WHERE state = 'current' AND {VISIBLE}
            """
            catalogs = [index.catalog for index in indexes]
            assert {id_ for (id_,) in db.execute(query, scope.bindings)} == {
                id_ for each in catalogs for id_ in each.passage.values[each.visible(scope.lineage)]
            }

    def check_reader(self, project, thread):
        library, seen = self.libraries[project], self.visible(project, thread)
        allowed, within = {entry.word for entry in seen.values()}, {"thread_id": thread and thread.name}
        assert words(library.search("topic", limit=100, **within)) == allowed
        for listing in (library.gather, library.timeline):
            listed = listing(limit=200, **within)
            assert words(listed) == allowed
            assert {record.id for record in listed if words(record)} == once_each(seen)
        assert words(library.labels(**within)) <= allowed
        self.check_rules_agree(project, thread)
        readable = set()
        for id_ in self.ids:
            with suppress(NotFound):
                readable.add(library.read(id_, **within).id)
                assert {
                    each.record.id for each in library.traverse(id_, **within) if words(each)
                } <= seen.keys()
        assert readable == self.visible(project, thread, by_id=True).keys()
        if thread:
            context = self.context(project, thread.name)
            assert words(context.preview(QUESTION)) <= allowed | thread.ephemeral
            assert words(context.history()) == {
                entry.word for id_, entry in seen.items() if entry.thread is thread or id_ in thread.inherited
            }
            assert words(ask(context, "library_search", query="topic")[1]) <= allowed

    def check_project(self, project):
        library, seen = self.libraries[project], self.visible(project).values()
        allowed, noted = {entry.word for entry in seen}, {entry.word for entry in seen if entry.is_note}
        assert words(library.notes(limit=100)) == noted
        assert noted <= words(library.brief()) <= allowed
        assert not [each.id for each in library.threads() if "fork" in each.id and project not in each.id]
        library.export(file := self.folder / "export.jsonl")
        assert words(file.read_text()) == {
            each.word for each in self.entries.values() if each.home == project
        }

        # A thread that lives on, with whatever it recalled and looked up before.
        context = self.context(project, "asker")
        by_id = self.visible(project, by_id=True)
        allowed |= self.looked_up & {entry.word for entry in by_id.values()}
        assert words(context.prepare(QUESTION)) <= allowed
        for id_ in [*self.ids[-4:], *self.approved.values()]:
            entry = by_id.get(id_)
            call, answer = ask(context, "library_read", id=id_)
            assert words(answer) == ({entry.word} if entry else set())
            if entry and not entry.retired and (entry.home in TEAMS or entry.thread):
                self.looked_up.add(entry.word)
                context.commit({"role": "assistant", "tool_calls": [call]})
                context.prepare(answer)
        context.commit("Noted.")
        assert words([context.history(), context.latest_request()]) <= allowed

    def check(self, threads):
        for project in PROJECTS:
            self.check_project(project)
            self.check_reader(project, None)
        for thread in threads:
            self.check_reader(thread.project, thread)


def once_each(seen):
    """A listing has every turn, and of any other text the first copy."""
    first = {id_ if entry.thread else entry.word: id_ for id_, entry in reversed(seen.items())}
    return set(first.values())


def pick(choices, number):
    return choices[number % len(choices)]


def words(value):
    return set(re.findall(r"zq\d+x", repr(value)))


def ask(context, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call-{len(context.history())}", "type": "function", "function": function}
    return call, context.run_tool(call)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=6,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.randoms(use_true_random=True))
def test_no_way_of_reading_crosses_a_scope(random):
    # Most steps need others before them, so a story first builds things up, and then also takes them away.
    building = ("say", "say", "add", "note", "share", "fork", "promote", "join", *("propose", "approve") * 2)
    building += ("say", "situate", "publish")
    ending = [*NARROWING, *random.choices(STEPS, k=3)]
    actions = ["join"] * 4 + random.choices(building, k=36) + random.sample(ending, len(ending))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        world = World(Path(folder), stack)
        for n, action in enumerate(actions):
            world.step(action, random.randrange(100), random.randrange(100))
            if n == 39 or action in NARROWING:
                world.check([random.choice(world.threads)])
        world.check(world.threads)


def test_the_two_rules_agree_after_a_clients_edit_moves_events(tmp_path):
    said = [{"role": role, "content": f"topic zq{n}x"} for n, role in enumerate(["user", "assistant"] * 3)]
    inserted = [{"role": "user", "content": "An aside."}, {"role": "assistant", "content": "Noted."}]
    with ExitStack() as stack:
        world = World(tmp_path, stack)
        (context := world.context("api", "one")).prepare_transcript(said[:5])
        world.check_rules_agree("api", world.threads[0])  # This loads the index.
        context.prepare_transcript([*said[:2], *inserted, *said[2:5]])
        assert [event.text for event in context.history()][2] == "An aside."
        context.fork("early", position=4)
        world.check_rules_agree("api", Thread("api", "early"))
        assert words(world.libraries["api"].search("topic", thread_id="early")) == {"zq0x", "zq1x"}
