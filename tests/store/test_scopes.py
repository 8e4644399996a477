"""No way of reading crosses a scope that it was not given, and each finds what is within it.

Every text is one unique word. The model knows who may see each from the rules alone, and shares no code
with the library. After each step that narrows a scope, and at the end, readers try every way there is.
"""

import json
import re
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from library_of_context import LibraryOfContext, NotFound
from support.indexing import WordEmbedder

PROJECTS, TEAMS = ("api", "web"), ("red", "blue")
QUESTION = "What about the topic?"
NARROWING = ("unshare", "withdraw", "leave")
STEPS = ("say", "add", "note", "share", "fork", "promote", "propose", "approve", "join", *NARROWING)


@dataclass
class Thread:
    project: str
    name: str
    inherited: set[str] = field(default_factory=set)
    ancestors: set[str] = field(default_factory=set)
    shared: bool = False


@dataclass
class Entry:
    """A record that someone may see: of a thread, a project, a team, or the whole library (``*``)."""

    word: str
    home: str
    thread: Thread | None = None
    is_note: bool = False


class World:
    def __init__(self, folder: Path, stack: ExitStack):
        self.folder = folder
        self.libraries = {
            name: stack.enter_context(
                LibraryOfContext(folder / "library.sqlite", namespace=name, embedder=WordEmbedder())
            )
            for name in PROJECTS
        }
        self.threads = [Thread(project, name) for project in PROJECTS for name in ("one", "two")]
        self.entries: dict[str, Entry] = {}
        self.proposals: dict[str, Entry] = {}
        self.approved: dict[str, str] = {}
        self.members: set[tuple[str, str]] = set()
        self.ids: list[str] = []

    def visible(self, project, reader=None):
        def sees(id_, entry):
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
                    Thread(project, name, thread.inherited | said, thread.ancestors | {thread.name})
                )
            case "promote" if events := [id_ for id_ in own if self.entries[id_].thread]:
                id_ = pick(events, second)
                copy = library.promote(id_, thread_id=thread.name)
                self.keep(copy.id, Entry(self.entries[id_].word, project))
            case "propose" if own and (project, team) in self.members:
                entry = self.entries[id_ := pick(own, second // 2)]
                proposal = library.promote(id_, thread_id=thread.name, team=team)
                self.proposals[proposal.id] = Entry(entry.word, team, is_note=entry.is_note)
                self.ids.append(proposal.id)
            case "approve" if self.proposals:
                id_ = pick(list(self.proposals), second)
                self.approved[id_] = library.approve_proposal(id_).record_id
                self.keep(self.approved[id_], self.proposals[id_])
            case "withdraw" if self.proposals:
                library.withdraw_proposal(id_ := pick(list(self.proposals), second))
                self.entries.pop(self.approved.pop(id_, None), None)
            case "join":
                library.join_team(team)
                self.members.add((project, team))
            case "leave" if (project, team) in self.members:
                library.leave_team(team)
                self.members.remove((project, team))

    def check_reader(self, project, thread):
        library, seen = self.libraries[project], self.visible(project, thread)
        allowed, within = {entry.word for entry in seen.values()}, {"thread_id": thread and thread.name}
        assert words(library.search("topic", limit=100, **within)) == allowed
        for listing in (library.gather, library.timeline):
            listed = listing(limit=200, **within)
            assert words(listed) == allowed
            assert {record.id for record in listed if words(record)} == once_each(seen)
        assert words(library.labels(**within)) <= allowed
        readable = set()
        for id_ in self.ids:
            with suppress(NotFound):
                readable.add(library.read(id_, **within).id)
                assert {each.record.id for each in library.traverse(id_, **within)} <= seen.keys()
        assert readable == seen.keys()
        if thread:
            context = self.context(project, thread.name)
            assert words(context.preview(QUESTION)) <= allowed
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
        assert words(context.prepare(QUESTION)) <= allowed
        for id_ in [*self.ids[-4:], *self.approved.values()]:
            entry = self.visible(project).get(id_)
            call, answer = ask(context, "library_read", id=id_)
            assert words(answer) == ({entry.word} if entry else set())
            if entry and (entry.home in TEAMS or entry.thread):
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
    actions = ["join"] * 4 + random.choices(building, k=36) + random.choices(STEPS + NARROWING, k=8)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        world = World(Path(folder), stack)
        for n, action in enumerate(actions):
            world.step(action, random.randrange(100), random.randrange(100))
            if n == 39 or action in NARROWING:
                world.check([random.choice(world.threads)])
        world.check(world.threads)
