"""A folder goes through a seeded random history. After each run, it is served as a fresh ingest would be."""

import os
import random
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from library_of_context import LibraryOfContext
from library_of_context.core.staleness import FILE_GONE
from support.folders import label, write
from support.indexing import WordEmbedder

NAMES = ["a.md", "b.md", "c.txt", "x/a.md", "x/d.md", "y/a.md", "y/e.md", "y/z/f.md"]
YEAR_SECONDS = 365 * 86_400


class History:
    """Each change is a method. ``served`` has every part that was served and has not been erased."""

    def __init__(self, seed, place, stack):
        self.chance, self.place, self.stack = random.Random(seed), place, stack
        self.team = "office" if seed % 2 else None
        self.folder, self.library = self.unused_path(), self.new_library()
        self.deleted, self.served = [], {}
        write(self.folder, {name: self.section() + self.section() for name in NAMES[::2]})

    def unused_path(self):
        return self.place / f"{self.chance.getrandbits(48):x}"

    def new_library(self):
        library = self.stack.enter_context(
            LibraryOfContext(self.unused_path(), embedder=WordEmbedder(dimensions=8))
        )
        library.join_team("office")
        return library

    def owner(self):
        return self.library.in_namespace("team:office") if self.team else self.library

    def section(self):
        number = self.chance.randrange(12)
        return f"# Topic {number}\n\n" + f"A line about topic {number}.\n" * 20 + "\n"

    def files(self):
        return sorted(path for path in self.folder.rglob("*") if path.is_file())

    def some_file(self):
        return self.chance.choice(self.files())

    def some_path(self):
        (path := self.folder / self.chance.choice(NAMES)).parent.mkdir(parents=True, exist_ok=True)
        return path

    def edit(self):
        path = self.some_path()
        sections = [f"# {each}" for each in path.read_text().split("# ")[1:]] if path.exists() else []
        sections.insert(self.chance.randint(0, len(sections)), self.section())
        path.write_text("".join(sections[self.chance.randrange(3) :][:4]))
        if years := self.chance.choice([0, 45, 50]):
            os.utime(path, (years * YEAR_SECONDS,) * 2)

    def rename(self):
        self.some_file().replace(self.some_path())

    def swap(self):
        one, other, spare = self.some_file(), self.some_file(), self.unused_path()
        if one != other:
            for source, target in (one, spare), (other, one), (spare, other):
                source.rename(target)

    def copy(self):
        if (source := self.some_file()) != (target := self.some_path()):
            self.chance.choice([shutil.copy, shutil.copy2])(source, target)

    def move_subfolder(self):
        source, target = (self.folder / name for name in self.chance.sample("xyw", 2))
        if source.exists() and not target.exists():
            source.rename(target)

    def delete(self):
        if len(self.files()) > 1:
            self.deleted.append(((path := self.some_file()).relative_to(self.folder), self.unused_path()))
            path.rename(self.deleted[-1][1])

    def bring_back(self):
        if self.deleted:
            name, away = self.deleted.pop()
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            away.replace(self.folder / name)

    def move_folder(self):
        if any(path.stat().st_size for path in self.files()):  # Empty files cannot show where they came from.
            self.folder = self.folder.rename(self.unused_path())

    def erase_file(self):
        name = (path := self.some_file()).relative_to(self.folder)
        (file,) = self.library.gather(kinds=["file"], all_of=[f"file_path:{name}"])
        self.owner().forget(paths=[path])
        self.served = {id_: part for id_, part in self.served.items() if label(part, "file_id") != file.id}

    def change_library(self):
        self.library.export(export := self.unused_path(), all_namespaces=True)
        self.library = self.new_library()
        assert self.library.import_(export, all_namespaces=True).skipped == 0

    def step(self):
        on_disk = [self.edit, self.rename, self.swap, self.copy, self.move_subfolder, self.delete]
        if self.chance.random() < 0.25:
            changes = [self.chance.choice([self.move_folder, self.erase_file, self.change_library])]
        else:
            changes = self.chance.choices([*on_disk, self.edit, self.bring_back], k=self.chance.randint(1, 3))
        for change in changes:
            change()


def described(parts):
    return sorted(
        (sorted(each for each in part.labels if "file_id" not in each), part.heading, part.text, part.details)
        for part in parts
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("FOLDER_HISTORIES", "2"))))
def test_a_folder_is_served_as_if_it_were_ingested_afresh(tmp_path, seed):
    start = datetime.now(UTC)
    with ExitStack() as stack:
        history = History(seed, tmp_path, stack)
        reference = history.new_library()
        for step in range(25):
            library, prune = history.library, history.chance.random() < 0.2
            for erased in library.ingest(history.folder, team=history.team).refused:
                assert library.ingest(history.folder / erased, team=history.team).new
            assert not library.ingest(history.folder, prune=prune, team=history.team).refused
            (fresh := reference.in_namespace(f"fresh{step}")).ingest(history.folder)

            parts = library.gather(limit=1_000)
            assert described(part for part in parts if not part.warning) == described(
                fresh.gather(limit=1_000)
            )
            for part in (part for part in parts if part.warning == FILE_GONE):
                assert not prune
                assert not (history.folder / label(part, "file_path")).exists()
            for file in library.gather(kinds=["file"], limit=1_000):
                path = history.folder / label(file, "file_path")
                assert file.warning or library.read(file.id).text == path.read_text()
            history.served |= {part.id: part for part in parts}
            assert all(library.read(id_).text == part.text for id_, part in history.served.items())
            assert history.owner().forget(before=start, dry_run=True).records == 0
            again = library.ingest(history.folder, team=history.team)
            assert len(again.unchanged) == again.seen == len(history.files())
            history.step()
