"""A seeded walk that plants unique words through every way in, and follows where each one goes.

No word may reach a caller who should not see it, no erased word may stay in a past request or in a file
beside the library, and no other word may be lost. ``PLANTED_SEEDS=1-50`` runs more walks. A failure prints
the steps that led to it.
"""

import json
import os
import re
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from random import Random

import agents
import httpx
import pytest

from library_of_context import LibraryOfContext, connect
from library_of_context.core import projects
from support import callers, mcp_clients
from support.callers import Caller, Governed, KeepsHistory
from support.commands import run_libctx
from support.hosts import Agent
from support.mock_provider import providing
from support.providers import FORMATS
from support.proxying import proxying
from support.serving import serving

FIRST_SEED, _, LAST_SEED = os.environ.get("PLANTED_SEEDS", "1").partition("-")
ROUNDS = 4
STEPS_IN_A_ROUND = (
    *["say", "erase_word"] * 4,
    *["repeat", "edit", "look_up"] * 3,
    *["fork", "protect", "promote", "erase_thread", "paste"],
    *["add", "note", "ingest", "import_chat", "export", "import_again"],
)
WORD = re.compile("zq[a-z]{8}")
FILLER = "It rained all day and the garden was wet. "


@dataclass
class Plant:
    """A fact that only its word gives away. Anyone can ask for it by its topic."""

    word: str
    topic: str
    namespace: str
    caller: Caller | None
    """In whose thread it was said, if in any."""
    readers: set[Caller] = field(default_factory=set)
    is_shared: bool = False
    is_withdrawn: bool = False
    """Its client took it out of the transcript, or a later version replaced it."""
    is_erased: bool = False
    selector: dict | None = None
    """The arguments with which ``forget`` erases it, unless it is a turn."""

    @property
    def text(self):
        return f"The nickname of the {self.topic} is {self.word}."


class Walk:
    def __init__(self, seed, folder, outside):
        self.random, self.folder, self.outside = Random(seed), folder, outside
        self.database, self.numbers = folder / "library.sqlite", count()
        self.plants, self.callers, self.libraries, self.imports = {}, [], {}, []
        self.seen = Counter()
        """What really happened, so that a walk cannot pass by doing nothing."""

    @contextmanager
    def running(self):
        """The project's namespace is opened in this process, and the other through the socket."""
        (shop := self.outside / "shop" / ".git").mkdir(parents=True)
        agent = Agent(self.database, shop.parent, self.outside.parent / "bytecode")
        home = self.home = projects.namespace_of(projects.root_of(agent.folder))
        with ExitStack() as stack:
            enter = stack.enter_context
            local = enter(LibraryOfContext(self.database, namespace=home))
            remote = enter(connect(enter(serving(self.database, "--allow-erase")).socket, namespace="other"))
            provider = enter(providing(lambda _: provider.reply, window_tokens=100_000))
            url = enter(
                proxying(self.database, provider.url, "--namespace", home, "--budget", callers.BUDGET)
            )
            client = enter(httpx.Client(base_url=url, trust_env=False, timeout=60))
            flags = ("--db", self.database, "--namespace", home, "--governor-tools")
            self.tools = enter(mcp_clients.over_stdio(*flags))
            self.libraries = {home: local, "other": remote}
            one, two, three = self.random.sample(list(FORMATS), 3)
            self.callers = [
                Governed(local, home, "python", one),
                Governed(remote, "other", "python", two),
                Governed(remote, "other", "socket", three),
                callers.Gateway(local, home, "mcp", self.tools),
                callers.Hooked(local, home, agent, self.tools),
                callers.Proxied(local, home, "proxy", client, provider, one),
                callers.Proxied(local, home, None, client, provider, two),
                callers.Proxied(local, home, None, client, provider, two),
                callers.LangChainAgent(local, home, "langchain"),
                callers.OpenAIAgent(remote, "other", "agents"),
            ]
            yield

    def round(self):
        for step in self.random.sample(STEPS_IN_A_ROUND, len(STEPS_IN_A_ROUND)):
            print(end=f"\n{step} ")
            getattr(self, step)()

    # The steps

    def say(self, caller=None):
        """Each question is about some other fact, to tempt recall."""
        caller = caller or self._pick(self.callers)
        question = self._question(caller)
        said, replied = self._plant(caller.namespace, caller), self._plant(caller.namespace, caller)
        sent = caller.say(f"{said.text} {FILLER * self.random.randrange(20)}{question}", replied.text)
        self._judge(caller, sent)
        assert said.word in sent or caller.is_shared

    def repeat(self):
        caller = self._pick(self.callers)
        # A model that said an erased word anew would only be writing it again.
        if isinstance(caller, KeepsHistory) and any(p.is_erased for p in self._in(caller.transcript[-1:])):
            return
        self._judge(caller, caller.repeat(self.random))
        # The reply to an erased input is stored only once the client sends it back.
        if isinstance(caller, KeepsHistory) and any(p.is_erased for p in self._in(caller.transcript[-2:])):
            self.say(caller)

    def edit(self):
        """The client rewrites a message, removes an exchange, or goes back to an earlier point."""
        if not (caller := self._pick(c for c in self.callers if len(getattr(c, "transcript", ())) > 2)):
            return
        at = self.random.randrange(2, len(caller.transcript), 2)
        how = self._pick(["rewrite", "remove", "go back"])
        end = {"rewrite": at + 1, "remove": at + 2, "go back": None}[how]
        for plant in self._in(caller.transcript[at:end]):
            plant.is_withdrawn = True
            plant.readers.clear()
        new = [self._plant(caller.namespace, caller)] if how == "rewrite" else []
        caller.transcript[at:end] = [{"role": "user", "content": plant.text} for plant in new]
        self.seen["edits"] += 1
        self.say(caller)

    def look_up(self):
        caller = self._pick(c for c in self.callers if isinstance(c, Governed))
        self._judge(caller, caller.look_up(self._question(caller)))
        # It is while an answer is in flight that a fork or an erasure can go wrong.
        if self.random.random() < 0.3:
            self.fork(caller)
        if self.random.random() < 0.5 and (quoted := self._in(caller.in_flight)):
            self.seen["erased in flight"] += 1
            self.erase_word(self._pick(quoted))

    def fork(self, parent=None):
        position = None
        if not parent:
            parent = self._pick(c for c in self.callers if isinstance(c, Governed))
            position = self.random.randint(1, len(parent.history()))
        self.callers.append(fork := parent.fork(f"fork-{next(self.numbers)}", position))
        inherited = self._in(parent.history()[:position])
        for plant in self.plants.values():
            if parent in plant.readers and (plant.selector or plant in inherited):
                plant.readers.add(fork)
        if position:
            self.say(fork)

    def protect(self):
        caller = self._pick(self.callers)
        if sum(caller in p.readers and bool(p.selector) for p in self.plants.values() if not p.is_erased) < 3:
            plant = self._plant(caller.namespace, caller)
            plant.selector = {"ids": [caller.context().protect(plant.text).id], "thread_id": caller.thread}

    def promote(self):
        turns = (p for p in self.plants.values() if p.caller and not (p.selector or p.is_withdrawn))
        plant = self._pick(p for p in turns if isinstance(p.caller, Governed) and not p.is_erased)
        plant.caller.library.promote(self._event_of(plant).id, thread_id=plant.caller.thread)
        plant.is_shared = True

    def paste(self):
        """A program puts a word that it read into one request's system prompt and ephemeral text."""
        caller = self._pick(c for c in self.callers if isinstance(c, Governed) and not c.in_flight)
        plant = self._pick(
            p
            for p in self.plants.values()
            if p.is_shared and p.namespace == caller.namespace and not p.is_erased and not p.is_withdrawn
        )
        if plant:
            context = caller.context()
            context.prepare("Go on.", system_prompt=f"Say {plant.word}.", ephemeral=f"See {plant.word}.")
            context.commit("I will.")
            self.say(caller)
            self.erase_word(plant)
            self.seen["pasted"] += 1

    def add(self):
        plant, library = self._shared_plant()
        if plant.namespace == self.home and self.random.random() < 0.5:
            plant.selector = {"ids": [mcp_clients.id_in(self.tools("add", text=plant.text))]}
        else:
            plant.selector = {"ids": [library.add(plant.text, labels=[f"key:{plant.word}"]).id]}

    def note(self):
        plant, library = self._shared_plant()
        note = library.note(plant.text, source=plant.word, basis="reported")
        plant.selector = {"ids": [note.id]}
        if self.random.random() < 0.5:
            library.mark(note.id, "resolved", why=f"{plant.word} was changed.")
            plant.is_withdrawn = True

    def ingest(self):
        plant, library = self._shared_plant()
        file = self.outside / f"{plant.word}.md"
        for text in (plant.text, f"# Keys\n\n{plant.text}"):
            file.write_text(text)
            library.ingest(file)
        plant.selector = {"paths": [file]}

    def import_chat(self):
        plant, library = self._shared_plant()
        file = self.outside / f"chat-{next(self.numbers)}.json"
        file.write_text(json.dumps([{"role": "user", "content": plant.text}]))
        before = {thread.id for thread in library.threads()}
        library.import_(file)
        plant.selector = {"threads": list({thread.id for thread in library.threads()} - before)}
        self.imports.append((library, file))

    def export(self):
        library = self.libraries[self._pick(self.libraries)]
        library.export(file := self.outside / f"export-{next(self.numbers)}.jsonl")
        self.imports.append((library, file))

    def import_again(self):
        if self.imports:
            library, file = self.random.choice(self.imports)
            library.import_(file)

    def erase_word(self, plant=None):
        plant = plant or self._pick(
            p for p in self.plants.values() if not p.is_erased and (p.selector or not p.is_withdrawn)
        )
        selector = plant.selector or {"ids": [self._event_of(plant).id], "thread_id": plant.caller.thread}
        self._erase(plant.namespace, [plant], selector)

    def erase_thread(self):
        """The name is used again at once."""
        caller = self._pick(self.callers)
        going = [plant for plant in self.plants.values() if plant.caller is caller]
        self._erase(caller.namespace, going, {"threads": [caller.thread]})
        caller.start_again()
        self.say(caller)

    # The judgements

    def _judge(self, caller, sent):
        for plant in self._in(sent):
            assert not plant.is_erased, f"{caller} was sent the erased {plant}"
            is_open = plant.is_shared and plant.namespace == caller.namespace
            assert is_open or caller in plant.readers, f"{caller} was sent {plant}"
            self.seen["recalled from others"] += caller not in plant.readers

    def on_disk(self):
        """Another process reads the files, since closing one here would drop this process's locks."""
        command = ["grep", "-raoE", "-D", "skip", WORD.pattern.replace("[a-z]", "[b-x]"), self.folder]
        found = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
        return {word: file for file, _, word in (line.rpartition(":") for line in found.stdout.splitlines())}

    def check_files(self):
        found = self.on_disk()
        kept = [
            (found[word], plant) for word, plant in self.plants.items() if plant.is_erased and word in found
        ]
        assert not kept, f"Erased words are on disk: {kept}"

    def check_past_requests(self):
        for caller in self.callers:
            context = caller.context()
            for entry in context.requests():
                kept = [plant for plant in self._in(context.request(entry.number)) if plant.is_erased]
                assert not kept, f"Request {entry.number} of {caller} shows the erased {kept}"
                self.seen["past requests"] += 1

    def check_nothing_is_lost(self):
        for plant in self.plants.values():
            if not (plant.is_erased or plant.is_withdrawn):
                thread = plant.caller.thread if plant.caller else None
                held = self.libraries[plant.namespace].gather(thread_id=thread, limit=1_000)
                assert plant.word in repr(held), f"{plant} is lost"

    # What the steps share

    def _erase(self, namespace, plants, selector):
        print(end=f"{selector} ")
        report = self.libraries[namespace].forget(**selector)
        assert (report.leftovers, report.not_found) == ([], [])
        for plant in plants:
            plant.is_erased = True
        self.seen["erased"] += len(plants)
        self.check_files()

    def _plant(self, namespace, caller=None):
        word, topic = ("".join(self.random.choices("bcdfghjkmnprtvwx", k=8)) for _ in range(2))
        plant = Plant(f"zq{word}", topic, namespace, caller, {caller}, not caller or caller.is_shared)
        print(end=f"+{plant.word} ")
        return self.plants.setdefault(plant.word, plant)

    def _shared_plant(self):
        namespace = self._pick(self.libraries)
        return self._plant(namespace), self.libraries[namespace]

    def _question(self, caller):
        near = [plant for plant in self.plants.values() if plant.namespace == caller.namespace]
        plants = near if self.random.random() < 0.8 else list(self.plants.values())
        return f"What is the nickname of the {self.random.choice(plants).topic if plants else 'door'}?"

    def _event_of(self, plant):
        """The first that has it, as a user would find it."""
        events = [event for event in plant.caller.history() if plant.word in event.text]
        assert events, f"{plant} is lost"
        return events[0]

    def _in(self, value):
        return [self.plants[word] for word in WORD.findall(str(value)) if word in self.plants]

    def _pick(self, choices):
        if not (choices := list(choices)):
            return None
        choice = self.random.choice(choices)
        print(end=f"{getattr(choice, 'word', choice)} ")
        return choice


@pytest.mark.parametrize("seed", range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1))
def test_no_word_leaks_outlives_its_erasure_or_is_lost(seed, tmp_path, tmp_path_factory, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    agents.set_tracing_disabled(True)
    walk = Walk(seed, tmp_path, tmp_path_factory.mktemp("outside"))
    backup = walk.outside / "backup.sqlite"

    with walk.running():
        for caller in walk.callers * 2:
            walk.say(caller)
        for round_ in range(ROUNDS):
            walk.round()
            walk.check_files()
            if round_ == ROUNDS // 2:
                walk.libraries[walk.home].backup(backup)
        for caller in walk.callers:
            walk.say(caller)
        walk.check_past_requests()
        walk.check_nothing_is_lost()
    walk.check_files()
    assert all(walk.seen[what] for what in ("edits", "erased", "erased in flight", "recalled from others"))
    assert all(walk.seen[what] for what in ("pasted", "past requests"))

    assert run_libctx("restore", backup, "--db", walk.database).returncode == 0
    walk.check_files()
    assert walk.on_disk().keys() & walk.plants.keys()
    for namespace in walk.libraries:
        with LibraryOfContext(walk.database, namespace=namespace) as library:
            assert library.forget(everything=True).leftovers == []
    assert not walk.on_disk().keys() & walk.plants.keys()
