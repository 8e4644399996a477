"""A small library with something of every kind, and all that its users can read of it.

When a new format is released, `make specimen` adds one for it to tests/released. The older ones never change.
"""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import apsw

from library_of_context import LibraryOfContext
from library_of_context.core.records import KINDS
from library_of_context.governor.transcript_sync import sync
from library_of_context.interfaces.http import wire
from library_of_context.store import migrations
from support import checks
from support.dialects import chat, picture, reply, results, tool

RELEASED = Path(__file__).parents[1] / "released"
FORMATS = ("openai", "responses", "anthropic")
BUDGET_TOKENS = 900
TRANSCRIPT = [
    {"role": "user", "content": "Which pier does the night boat use?"},
    {"role": "assistant", "content": "Pier four."},
]
_EVERY_KIND = [kind for kind in KINDS if kind not in ("event", "protection")]


def readings(path):
    """As JSON, through the public interface."""
    found = {}
    for namespace in ("ferry", "depot"):
        with LibraryOfContext(path, namespace=namespace) as library:
            threads = sorted(library.threads(), key=lambda thread: thread.id)
            governors = {thread.id: library.open_context_governor(thread.id) for thread in threads}
            records = {record.id: record for record in library.timeline(kinds=_EVERY_KIND, limit=100)}
            found[namespace] = {
                "threads": threads,
                "histories": {name: governor.history() for name, governor in governors.items()},
                "records": {id_: library.read(id_) for id_ in records},
                "links": {
                    id_: {each.record.id: each.outgoing for each in library.traverse(id_) if each.outgoing}
                    for id_ in records
                },
                "notes": {note.id: library.note_history(note.id) for note in library.notes()},
                "labels": {each.label: each.count for each in library.labels()},
                "teams": library.teams(),
                "proposals": library.proposals(status=None),
                "project_folder": str(library.project_folder()),
            }
    return json.loads(wire.dumps(found))


def _converse(library):
    for format in FORMATS:
        context = library.open_context_governor(format, token_budget=BUDGET_TOKENS, format=format)
        context.protect("Never sail in fog.", label="weather")
        context.release(context.protect("Sail on Sundays.").id)
        context.prepare("The harbour office is being gutted on 14 March.", event_id="first")
        context.commit("Noted. 我们周五迁移数据库 \ud83d \x00")
        chat(context, 3)
        context.record("user", picture(format, "What is this?", 8, 8), name="Ines")
        context.commit(reply(format, "Looking.", [("a", {"path": "tides.csv"})], thought="signed"))
        context.prepare(results(format, ("a", "high water at 06:12\n" * 80)), tools=[tool(format)])
        context.commit("High water is at 06:12.", usage={"prompt_tokens": 800})
    context = library.open_context_governor("paged", shared=True, brief=True)
    context.prepare("Find the door code.", tools=context.paging_tools, system_prompt="Be brief.")
    (asking,) = reply("openai", calls=[("s", {"query": "door code"})], tool="library_search")
    context.commit(asking)
    context.prepare([context.run_tool(asking["tool_calls"][0])], tools=context.paging_tools)
    context.fork("forked", position=1).record("user", "Never mind.")
    sync(context.governed, TRANSCRIPT[:1], name="proxied").commit(TRANSCRIPT[1])


def _fill(library, folder):
    code, erased = library.add("The door code is 4417.", labels=["place:office"]), library.add("A mistake.")
    library.link(library.add("Keys hang by the door.").id, code.id, relation="see_also")
    library.forget([erased.id])
    (folder / "fares.csv").write_text("route,fare\nnorth,12.50\n")
    for rule in ("Dogs pay half.", "Dogs ride free."):
        (folder / "rules.md").write_text(f"# Rules\n\n{rule}\n")
        library.ingest(folder, labels=["owner:ferry"])
    library.set_project_folder(folder)
    known = {"source": "the timetable", "basis": "verified", "author": "agent"}
    old = library.note("The port is 8000.", **known)
    new = library.note("The port is 9000.", supersedes=old.id, why="It moved.", cites=[code.id], **known)
    tests = [checks.check("file_unchanged", "fares.csv"), checks.check("shell", "true")]
    library.note("Fares are fixed.", category="decision", checks=tests, **known)
    checks.approve(library)
    library.note("Answer in English.", shelf="operator", library_wide=True, **known)
    library.handoff(done="Moved the port.", next="Tell the depot.", author="agent")
    library.join_team("harbour")
    library.approve_proposal(library.promote(new.id, team="harbour").id)
    library.promote(code.id, team="harbour")


def main():
    target = RELEASED / f"format_{migrations.version_of(migrations.scripts()[-1])}.db"
    with tempfile.TemporaryDirectory(prefix="ferry-") as scratch:
        path, folder = Path(scratch, "library.sqlite"), Path(scratch, "documents")
        folder.mkdir()
        with LibraryOfContext(path, namespace="ferry") as library:
            _fill(library, folder)
            _converse(library)
            assert library.flush()
        with LibraryOfContext(path, namespace="depot") as library:
            library.join_team("harbour")
        with closing(apsw.Connection(str(path))) as db:
            db.execute("VACUUM INTO ?", (str(target),))  # It refuses to replace a file.
        target.with_suffix(".json").write_text(json.dumps(readings(path), indent=1) + "\n")


if __name__ == "__main__":
    main()
