"""Files that are dated, edited, removed, renamed and moved, and what export and erasure then make of them."""

import json
import os
import random
import shutil
from datetime import UTC, datetime

import pytest

from library_of_context import LibraryOfContext, NotFound
from library_of_context.core.staleness import FILE_GONE, FILE_UNREADABLE
from library_of_context.text.documents import converter
from support.folders import label, log_of, notes, write
from support.indexing import WordEmbedder

LIMIT = "The hotel limit is 90 euros a night.\n"
PRIVATE = "# Health\n\n" + "Dana is being treated for zygomycosis.\n" * 12 + "\n"
JUNE_2019, MAY_2021 = datetime(2019, 6, 8, 12, tzinfo=UTC), datetime(2021, 5, 3, 12, tzinfo=UTC)


def opened(path):
    return LibraryOfContext(path, embedder=WordEmbedder(dimensions=64))


@pytest.fixture
def library(tmp_path):
    with opened(tmp_path / "library.sqlite") as library:
        yield library


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "vault", {"travel.md": LIMIT, "office/bins.md": "Bins go out on Tuesday.\n"})


def dated(path, moment):
    os.utime(path, (moment.timestamp(),) * 2)


def file_of(library, name):
    (file,) = library.gather(kinds=["file"], all_of=[f"file_path:{name}"])
    return library.read(file.id)


def parts_of(library, name):
    return library.gather(all_of=[f"file_path:{name}"], limit=1_000)


def served(library):
    return sorted((label(part, "file_path"), part.text, part.warning) for part in library.gather())


def sent(library, question="What is the hotel limit?"):
    assert library.flush()
    return json.dumps(library.open_context_governor("t").prepare(question).messages)


def on_disk(library, word):
    return any(
        word.encode() in path.read_bytes() for path in library.engine.store.path.parent.glob("*.sqlite*")
    )


def rewrite_as_format_1(library, *keys):
    with library.engine.store.writing() as db:
        db.execute("UPDATE records SET stored_at = NULL")
        for key in keys:
            db.execute(
                "UPDATE bodies SET details = json_remove(details, ?) WHERE details NOT NULL", (f"$.{key}",)
            )


def test_a_file_has_its_own_time_until_its_text_changes(library, folder):
    write(folder, {"travel.md": notes(3)})
    dated(folder / "travel.md", JUNE_2019)
    library.ingest(folder)
    (folder / "travel.md").touch()
    library.ingest(folder)
    assert "2019-06-0" in sent(library, "What is the plain line of section 2?")

    dated(write(folder, {"travel.md": notes(3) + "# Taxis\n\nNone.\n"}) / "travel.md", MAY_2021)
    library.ingest(folder)

    assert {each.at for each in (file_of(library, "travel.md"), *parts_of(library, "travel.md"))} == {
        MAY_2021
    }
    assert "Section 0" in library.search("Section 0", since="2021-01-01", until="2022-01-01")[0].text


@pytest.mark.parametrize("seconds", [0, 315_532_800, 2**32])
def test_a_time_that_cannot_be_true_becomes_the_present(library, folder, seconds):
    os.utime(folder / "travel.md", (seconds, seconds))
    before = datetime.now(UTC)
    library.ingest(folder)

    assert before <= file_of(library, "travel.md").at <= datetime.now(UTC)


def test_mail_has_the_time_it_was_sent(library, folder):
    mail = "From: ana@example.org\nSubject: Hotels\nDate: Sat, 8 Jun 2019 14:00:00 +0200\n\n" + LIMIT
    for _ in range(2):
        library.ingest(write(folder, {"hotels.eml": mail}))

    assert file_of(library, "hotels.eml").at == JUNE_2019


def test_what_an_older_converter_read_is_read_again_and_gets_its_own_time(library, folder, monkeypatch):
    page = write(folder, {"page.html": "<p>Open at nine.</p>"}) / "page.html"
    with monkeypatch.context() as older:
        older.setattr(converter, "CONVERSION_VERSION", 1)
        library.ingest(page)
    rewrite_as_format_1(library, "missing", "encoding", "unread", "needs_ocr")
    dated(page, JUNE_2019)

    assert [library.ingest(page).converted for _ in range(2)] == [1, 0]
    assert library.forget(before=MAY_2021).records == 0
    assert [part.at for part in parts_of(library, "page.html")] == [JUNE_2019]


def test_any_edits_store_only_new_text_and_survive_export(library, tmp_path):
    chance, sections = random.Random(1), [notes(1, f"first{n}") for n in range(6)]
    path, known, texts = write(tmp_path / "docs", {"twin.md": notes(3)}) / "log.md", set(), []
    dated(path.with_name("twin.md"), JUNE_2019)
    with opened(tmp_path / "follower.sqlite") as follower:
        for step in range(12):
            chance.shuffle(sections)
            sections[0] = chance.choice([notes(1, f"step{step}"), notes(1, "first0")])
            path.write_text(text := "".join(sections))
            dated(path, chance.choice([JUNE_2019, MAY_2021]))
            report = library.ingest(path.parent)

            parts = parts_of(library, "log.md")
            assert file_of(library, "log.md").text == "".join(part.text for part in parts) == text
            assert [label(part, "chunk_index") for part in parts] == list(map(str, range(6)))
            assert [part.details["lines"][0] for part in parts] == list(range(1, 6 * 53, 53))
            assert not step or report.parts == len({part.id for part in parts} - known) <= 1
            assert text in "".join(part.text for part in library.timeline(limit=100))
            known.update(part.id for part in parts)
            library.export(tmp_path / "export.jsonl")
            assert follower.import_(tmp_path / "export.jsonl").skipped == 0
            texts.append(text)
            assert file_of(follower, "log.md").text == texts[0]  # An import changes no stored file.
    library.export(tmp_path / "export.jsonl", labels=["chunk_index:2"])
    with opened(tmp_path / "copy.sqlite") as copy:
        copy.import_(tmp_path / "export.jsonl")
        assert file_of(copy, "log.md").text == text
        assert copy.ingest(path.parent).parts == 0


def test_a_file_that_left_says_so_until_it_is_back(library, folder):
    library.ingest(folder)
    assert FILE_GONE not in sent(library)
    (folder / "travel.md").rename(away := folder.parent / "away.md")

    assert library.ingest(folder).missing == ["travel.md"]
    assert (file_of(library, "travel.md").text, file_of(library, "travel.md").warning) == (LIMIT, FILE_GONE)
    assert library.search("hotel")[0].warning == FILE_GONE
    assert FILE_GONE in sent(library)

    away.rename(folder / "travel.md")
    assert library.ingest(folder).restored == ["travel.md"]
    assert FILE_GONE not in sent(library)


def test_a_file_that_left_is_found_after_its_replacement(library, folder):
    library.ingest(folder)
    (folder / "travel.md").unlink()
    write(folder, {"trips.md": "From this year, and with breakfast, the hotel limit is 120 euros.\n"})
    library.ingest(folder)
    assert library.flush()

    assert [hit.warning for hit in library.search("hotel limit")][:2] == [None, FILE_GONE]
    assert library.search("hotel limit", limit=1)[0].warning is None
    assert library.search("90 a night")[0].warning == FILE_GONE


def test_an_erased_file_stays_out_through_a_row_of_renames_and_edits(library, folder):
    library.ingest(folder)
    library.forget(paths=[file := folder / "travel.md"])

    for name in ("trips.md", "hotels.md"):
        file = file.rename(folder / name)
        assert list(library.ingest(folder).refused) == [name]
        file.write_text(file.read_text() + "Keep the receipt.\n")
        assert list(library.ingest(folder).refused) == [name]
    assert library.ingest(file).new == ["hotels.md"]


def test_the_files_of_a_folder_that_is_gone_say_so(library, folder):
    library.ingest(folder)
    shutil.rmtree(folder)

    with pytest.raises(NotFound):
        library.ingest(folder)
    assert [warning for _, _, warning in served(library)] == [FILE_GONE] * 2


def test_a_renamed_file_is_the_same_file(library, folder):
    dated(folder / "travel.md", JUNE_2019)
    library.ingest(folder)
    before = file_of(library, "travel.md")
    library.search("expenses", kinds=["file"])  # The index now remembers that no file has this word.
    (folder / "travel.md").rename(folder / "office" / "expenses.md")

    report = library.ingest(folder)

    assert (report.moved, report.new, report.missing) == (["office/expenses.md"], [], [])
    after = file_of(library, "office/expenses.md")
    assert (after.id, after.at.date()) == (before.id, JUNE_2019.date())
    assert [hit.heading for hit in library.search("hotel limit") if "hotel" in hit.text] == [
        "office/expenses.md"
    ]
    hit = library.search("expenses", kinds=["file"])[0]
    assert (hit.text, hit.why["keywords"] > 0) == (str(folder / "office" / "expenses.md"), True)
    library.forget([parts_of(library, "office/expenses.md")[0].id])
    assert not on_disk(library, "90 euros")


def test_a_renamed_file_keeps_the_encoding_that_was_set(library, folder):
    (folder / "a.txt").write_bytes("Привет".encode("koi8_r"))
    library.ingest(folder, encoding="koi8_r")
    (folder / "a.txt").rename(folder / "b.txt")

    library.ingest(folder)

    assert file_of(library, "b.txt").text == "Привет"


def test_a_folder_that_was_moved_and_changed_is_served_once(library, folder, tmp_path):
    library.ingest(write(folder, {"same.md": "Kept.", "office/same.md": "Kept.", "old.md": "Dropped."}))
    library.ingest(write(folder, {"drafts/a.md": "Ignored from now on."}))
    library.export(tmp_path / "before.jsonl")
    moved = write(folder.rename(tmp_path / "notes"), {"travel.md": "The hotel limit is 140 euros."})
    (moved / "old.md").unlink()
    write(moved, {".gitignore": "drafts"})

    report = library.ingest(moved, prune=True)

    assert report.moved == ["office/bins.md", "office/same.md", "same.md"]
    assert (report.edited, report.new, report.parts) == (["travel.md"], [], 1)
    assert report.pruned == ["drafts/a.md", "old.md"]
    assert [each.text for each in library.gather(kinds=["folder"])] == [str(moved)]
    assert (len(now := served(library)), "90 euros" in sent(library)) == (4, False)
    assert (library.import_(tmp_path / "before.jsonl").skipped, served(library)) == (0, now)
    library.forget(paths=[moved])
    assert not on_disk(library, "90 euros")


def test_a_move_by_copying_and_deleting_is_served_once(library, folder):
    shutil.copy(folder / "travel.md", folder / "copy.md")
    assert len(library.ingest(folder).new) == 3
    (folder / "travel.md").unlink()

    assert library.ingest(folder).pruned == ["travel.md"]


def test_one_untouched_file_shows_that_a_much_edited_folder_has_moved(library, folder, tmp_path):
    library.ingest(write(folder, dict.fromkeys(names := ["a.md", "b.md", "c.md", "travel.md"], "Old.")))

    report = library.ingest(write(folder.rename(tmp_path / "notes"), dict.fromkeys(names, "New.")))

    assert (report.moved, report.edited) == (["office/bins.md"], names)


@pytest.mark.parametrize(("labels", "others"), [(["client:b"], {"terms.md": "Terms."}), ([], {})])
def test_another_upload_with_equal_files_replaces_nothing(library, tmp_path, labels, others):
    first = write(tmp_path / "one", {"form.md": "Blank form.", "bill.md": "Ana owes 5."} | others)
    dated(first / "form.md", JUNE_2019)
    library.ingest(first, labels=["client:a"])
    shutil.rmtree(first)

    library.ingest(
        write(tmp_path / "two", {"form.md": "Blank form.", "bill.md": "Bo owes 7."} | others), labels=labels
    )

    assert {"Ana owes 5.", "Bo owes 7."} <= {text for _, text, _ in served(library)}


def test_editors_backups_are_skipped(library, tmp_path):
    backups = [
        "a.md~",
        "#a.md#",
        "~$a.docx",
        "~WRL0001.tmp",
        "a.md.BAK",
        "a.md.orig",
        "a.swp",
        "a.md.save.1",
        "a.md.old",
        "a.md___jb_old___",
    ]
    kept = ["#1.md", "a.md", "bak", "old.bak/b.md", "~draft.md"]

    report = library.ingest(write(tmp_path / "docs", dict.fromkeys(backups + kept, "Text.")))

    assert (report.new, report.refused) == (kept, {})


def erase_private(library, name="staff.md"):
    library.forget([part.id for part in parts_of(library, name) if "zygomycosis" in part.text])


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "# Start\n\nA heron signs.\n\n" + text,
        lambda text: text + "A heron signs.\n",
        lambda text: text.replace("line of 1.", "heron.").replace("treated for", "treated\nfor"),
    ],
)
def test_an_erased_part_stays_out_through_edits_renames_and_exports(library, folder, tmp_path, edit):
    library.ingest(write(folder, {"staff.md": notes(2) + PRIVATE}))
    erase_private(library)
    library.export(tmp_path / "export.jsonl")
    write(folder, {"staff.md": edit(notes(2) + PRIVATE)})

    with opened(tmp_path / "copy.sqlite") as copy:
        copy.import_(tmp_path / "export.jsonl")
        assert copy.ingest(folder).edited == library.ingest(folder).edited == ["staff.md"]
    (folder / "staff.md").rename(folder / "people.md")

    assert library.ingest(folder).moved == ["people.md"]
    file = file_of(library, "people.md")
    assert (file.truncated, "heron" in file.text, "[erased from the library]" in file.text) == (True,) * 3
    assert file.text.count("\n") == (folder / "people.md").read_text().count("\n")
    assert not on_disk(library, "zygomycosis")

    library.forget(paths=[folder / "people.md"])
    library.ingest(folder / "people.md")
    assert "zygomycosis" in file_of(library, "people.md").text


@pytest.mark.parametrize("change", ["none", "edited", "renamed", "folder moved"])
def test_an_erased_file_stays_out_of_its_folder_until_it_is_named(library, tmp_path, change):
    (folder := tmp_path / "staff").mkdir()
    (folder / "travel.md").write_text(LIMIT)
    (file := folder / "dana.md").write_text(PRIVATE)
    library.ingest(folder)
    library.forget(paths=[file])
    if change == "edited":
        file.write_text(PRIVATE + "She is back in May.")
    if change == "renamed":
        file = file.rename(folder / "health.md")
    if change == "folder moved":
        file = (folder := folder.rename(tmp_path / "people")) / file.name

    assert list(library.ingest(folder).refused) == [file.name]
    assert library.search("zygomycosis", labels=[f"file_name:{file.name}"]) == []
    assert library.ingest(file).new == [file.name]
    assert library.ingest(folder).unchanged == [file.name, "travel.md"]


@pytest.mark.parametrize("named", [".", "staff"])
def test_an_erased_folder_is_loaded_when_it_is_named(library, folder, named):
    library.ingest(write(folder, {"staff/dana.md": PRIVATE}))
    library.forget(paths=[folder / named])
    assert any(name.endswith("dana.md") for name in library.ingest(folder / named).new)


def test_a_part_that_format_1_erased_is_found_by_its_neighbours(library, folder):
    library.ingest(write(folder, {"staff.md": notes(2) + PRIVATE + notes(1, "last")}))
    erase_private(library)
    rewrite_as_format_1(library, "erased_parts", "left_out")
    with library.engine.store.writing() as db:
        db.execute("UPDATE bodies SET details = json_set(details, '$.parts', 4) WHERE text GLOB '*staff.md'")

    for opening in ("A heron signs.\n", "A walrus signs.\n"):
        library.ingest(write(folder, {"staff.md": opening + notes(2) + PRIVATE + notes(1, "last")[:-9]}))
        assert file_of(library, "staff.md").text.startswith(opening)
    assert not on_disk(library, "zygomycosis")


def test_a_new_reading_that_would_bring_erased_text_back_is_refused(library, folder):
    (folder / "staff.md").write_bytes((notes(1) + PRIVATE.replace("Dana", "José")).encode("cp1252"))
    library.ingest(folder, encoding="cp1252")
    erase_private(library)

    assert "erased" in library.ingest(folder, encoding="cp850").refused["staff.md"]
    assert not on_disk(library, "zygomycosis")


def test_a_short_erased_text_is_not_cut_out_of_other_words(library, folder):
    library.ingest(write(folder, {"pin.txt": "471\n"}))
    library.forget([parts_of(library, "pin.txt")[0].id])

    library.ingest(write(folder, {"pin.txt": "Room 14719.\nIt was 471, once.\n"}))

    assert file_of(library, "pin.txt").text == "Room 14719.\nIt was [erased from the library], once.\n"


def test_retention_takes_old_versions_and_nothing_of_the_latest(library, folder):
    dated(write(folder, {"log.md": notes(2) + "# End\n\nA walrus signs.\n"}) / "log.md", JUNE_2019)
    library.ingest(folder)
    (folder / "log.md").rename(folder / "journal.md")
    library.ingest(folder)
    cutoff = datetime.now(UTC)
    library.ingest(write(folder, {"journal.md": notes(2) + "# End\n\nA heron signs.\n"}))

    library.forget(before=cutoff)
    library.ingest(write(folder, {"journal.md": (text := notes(2) + "# End\n\nAn otter signs.\n")}))

    assert (file_of(library, "journal.md").text, on_disk(library, "walrus")) == (text, False)


def test_retention_and_export_go_by_when_an_old_file_was_stored(library, folder, tmp_path):
    library.ingest(write(folder, {"log.md": "A walrus signs."}))
    cutoff = datetime.now(UTC)
    write(folder, {"deed.md": "The deed is from 2019.", "log.md": "A heron signs."})
    for name in ("deed.md", "log.md"):
        dated(folder / name, JUNE_2019)
    library.ingest(folder)
    library.join_team("legal")
    library.approve_proposal(library.promote(parts_of(library, "deed.md")[0].id, team="legal").id)
    library.export(tmp_path / "since.jsonl", since=cutoff)
    library.export(tmp_path / "until.jsonl", until=cutoff)

    assert "The deed" not in (tmp_path / "until.jsonl").read_text()
    with opened(tmp_path / "copy.sqlite") as copy:
        copy.import_(tmp_path / "since.jsonl")
        assert copy.forget(before=cutoff).records == 0
        assert library.forget(before=cutoff, all_namespaces=True).namespaces == ["default"]
        library.leave_team("legal")
        assert served(copy) == served(library)
    assert [text for _, text, _ in served(library)] == ["The deed is from 2019.", "A heron signs."]
    assert not on_disk(library, "walrus")
    library.forget(before=datetime.now(UTC))
    assert served(library) == []


@pytest.mark.parametrize("target", ["people.md", "travel.md", "office/bins.md"])
@pytest.mark.parametrize("left_behind", [None, "Moved to another file.\n", notes(2) + PRIVATE])
def test_an_erased_part_stays_out_of_the_file_that_its_text_moved_to(library, folder, target, left_behind):
    library.ingest(write(folder, {"staff.md": notes(2) + PRIVATE}))
    erase_private(library)
    (folder / "staff.md").unlink()
    write(folder, {"staff.md": left_behind} if left_behind else {})

    for ending in ("" if left_behind else "A heron signs.\n", "A walrus signs.\n"):
        library.ingest(write(folder, {target: notes(2) + PRIVATE + ending}))
        assert file_of(library, target).text.endswith(ending)
    assert not on_disk(library, "zygomycosis")


def test_other_files_keep_the_words_of_an_erased_part(library, folder):
    library.ingest(write(folder, {"staff.md": PRIVATE, "pin.txt": "471\n"}))
    library.forget([parts_of(library, name)[0].id for name in ("staff.md", "pin.txt")])
    (folder / "pin.txt").unlink()

    library.ingest(write(folder, {"other.md": PRIVATE + "471\n"}))

    assert file_of(library, "other.md").text == PRIVATE + "471\n"


@pytest.mark.parametrize("mended", [LIMIT, "The hotel limit is 140 euros a night.\n"])
def test_the_earlier_text_of_a_file_that_became_unreadable_has_a_warning(library, folder, mended):
    library.ingest(folder)
    assert FILE_UNREADABLE not in sent(library)
    (folder / "travel.md").write_bytes(bytes(range(256)))

    assert list(library.ingest(folder).refused) == ["travel.md"]
    assert library.search("hotel")[0].warning == file_of(library, "travel.md").warning == FILE_UNREADABLE
    assert FILE_UNREADABLE in sent(library)
    assert library.search("bins")[0].warning is None

    library.ingest(write(folder, {"travel.md": mended}))
    assert file_of(library, "travel.md").text == mended
    assert FILE_UNREADABLE not in sent(library)


def test_the_warning_follows_an_unreadable_file_that_leaves_and_returns(library, folder):
    library.ingest(folder)
    for _ in range(2):
        (folder / "travel.md").write_bytes(bytes(range(256)))
        library.ingest(folder)
        library.flush()
        log = log_of(library)
        library.ingest(folder)
        assert (file_of(library, "travel.md").warning, log_of(library)) == (FILE_UNREADABLE, log)
        (folder / "travel.md").unlink()
        library.ingest(folder)
        assert file_of(library, "travel.md").warning == FILE_GONE
