"""What `ingest` says about encodings and about what it could not read."""

import pytest

from library_of_context import InvalidInput, LibraryOfContext
from support.commands import run_libctx
from support.documents import xlsx


@pytest.fixture
def library(tmp_path):
    (tmp_path / "files").mkdir()
    with LibraryOfContext(tmp_path / "library.sqlite", redis_url="") as opened:
        yield opened


def test_an_encoding_is_reported_and_can_be_set(library, tmp_path):
    (tmp_path / "files/old.txt").write_bytes("José lives in Köln".encode("cp850"))
    (tmp_path / "files/new.txt").write_text("Søren lives in Århus", encoding="utf-8")
    assert list(library.ingest(tmp_path / "files").encodings) == ["old.txt"]
    report = library.ingest(tmp_path / "files", encoding="IBM850")
    assert (report.edited, report.encodings) == (["old.txt"], {"old.txt": "cp850"})
    assert library.ingest(tmp_path / "files").encodings == {"old.txt": "cp850"}
    assert {part.text for part in library.gather(kinds=["part"])} == {
        "José lives in Köln",
        "Søren lives in Århus",
    }


def test_the_command_gives_the_cause_and_the_remedy_for_damaged_utf8(tmp_path):
    (log := tmp_path / "a.log").write_bytes("José came. ".encode() * 9 + b"\xff and left.")
    first = run_libctx("ingest", log)
    assert "it is not valid Unicode" in first.stdout
    assert "--encoding utf-8" in first.stderr
    again = run_libctx("ingest", log, "--encoding", "utf-8")
    assert "not valid utf-8, and are shown as \ufffd" in again.stdout
    assert "guess" not in again.stderr


@pytest.mark.parametrize("name", ["klingon", "base64", "", 5])
def test_an_unknown_encoding_is_refused(library, tmp_path, name):
    with pytest.raises(InvalidInput, match="such as cp1252"):
        library.ingest(tmp_path / "files", encoding=name)


def test_what_was_not_read_is_in_every_report(library, tmp_path):
    (tmp_path / "files/bill.xlsx").write_bytes(xlsx({"Bill": [["Total", {"xml": "><f>1+1</f>"}]]}))
    first, again = (library.ingest(tmp_path / "files") for _ in range(2))
    assert first.unread["bill.xlsx"][0].startswith("Bill!B1: a formula")
    assert (again.converted, again.unread) == (0, first.unread)
