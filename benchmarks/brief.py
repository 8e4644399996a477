"""``brief`` with many notes, against the same with few. Both have the same ten checks, of which two fail."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import support
from benchmarks.support import Row, Timings
from library_of_context import LibraryOfContext
from library_of_context.core import limits
from library_of_context.core.ids import new_id
from library_of_context.core.note_types import CATEGORIES
from library_of_context.core.records import Record
from library_of_context.governor.briefs import brief
from library_of_context.store import namespaces, records
from library_of_context.store.connection import Store

CHECKS, FAILING = 10, 2
NAMESPACE = "default"


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--notes", type=int, default=100_000)
    flags.add_argument("--few", type=int, default=100)
    flags.add_argument("--rounds", type=int, default=200)
    given = flags.parse_args(arguments)
    timings, sizes = Timings(), {}
    with support.scratch(given.folder) as folder, ExitStack() as stack:
        stores = {
            name: stack.enter_context(closing(_shelved(folder / name, notes)))
            for name, notes in (("few", given.few), ("many", given.notes))
        }
        for _ in range(given.rounds):
            for name, store in stores.items():
                with timings.of(name):
                    text = brief(store, NAMESPACE)
                sizes[name] = len(text.encode())
                support.require(text.count("[file_contains") == FAILING, "the wrong checks failed.")
                support.require(sizes[name] <= limits.USUAL_BRIEF_BYTES, "the brief passed its limit.")
    rows = [
        Row("brief, median", timings.median("many"), timings.median("few"), at_most=2),
        Row("brief, p95", timings.p95("many"), timings.p95("few")),
    ]
    note = f"{given.notes:,} notes gave {sizes['many']:,} bytes, and {given.few:,} gave {sizes['few']:,}."
    support.report("brief", rows, given.folder, notes=[note], against=f"{given.few:,} notes")


def _shelved(folder: Path, notes: int) -> Store:
    """The notes with checks are the oldest. The rest go in as one transaction, and are not embedded."""
    folder.mkdir()
    with LibraryOfContext(folder / "library.sqlite", namespace=NAMESPACE, redis_url="") as library:
        library.set_project_folder(folder)
        for n in range(CHECKS):
            (folder / f"{n}.toml").write_text("port = 8000")
            check = {"kind": "file_contains", "target": f"{n}.toml", "expected": "8000"}
            library.note(f"Service {n} is on port 8000.", source="its file", basis="verified", checks=[check])
        library.handoff(done="Moved the services.", next="Check their ports.")
        library.flush()
    for n in range(FAILING):
        (folder / f"{n}.toml").write_text("port = 9000")
    store, started = Store(folder / "library.sqlite"), datetime.now(UTC)
    with store.writing() as db:
        namespace = namespaces.ensure(db, NAMESPACE)
        for n in range(notes - CHECKS):
            records.insert(db, namespace, records.draft(_note(n, started)))
    return store


def _note(n: int, started: datetime) -> Record:
    return Record(
        id=new_id(),
        kind="note",
        text=f"Job {n} retries three times, and then goes to queue {n % 97} for a person to look at.",
        at=started + timedelta(microseconds=n),
        details={
            "shelf": "shared" if n % 5 else "agent",
            "category": CATEGORIES[n % len(CATEGORIES)],
            "source": "the runbook",
            "basis": "reported",
        },
    )


if __name__ == "__main__":
    main()
