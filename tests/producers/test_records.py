"""Adding, listing, linking and reading records: in Python, on the socket and from the command line."""

import json
import random
import subprocess
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from library_of_context import InvalidInput, LibraryOfContext, NotFound, Record, connect
from library_of_context.store import namespaces, records
from library_of_context.store.listings import FEW_RECORDS
from support.commands import LIBCTX, run_libctx
from support.folders import label, notes, write
from support.serving import serving

START = datetime(2026, 3, 1, tzinfo=UTC)
TABLE = "city,price\n" + "".join(f"Town {n},{n}\n" for n in range(600)) + "Zanzibar,77\n"


def ids(found):
    return [record.id for record in found]


def counts(library, **filters):
    return {row.label: row.count for row in library.labels(**filters)}


def reached(library, start, **filters):
    return [related.record.id for related in library.traverse(start, **filters)]


@pytest.mark.parametrize("size", [300, 3 * FEW_RECORDS], ids=["sorting a few", "walking by time"])
def test_listings_agree_with_a_plain_filter(library, size):
    chance = random.Random(size)
    shares = {"a:most": 0.9, "b:many": 0.7, "c:few": 0.05}
    written = [
        Record(
            id=f"r{n}",
            text="x",
            at=START + timedelta(seconds=chance.randrange(size // 2)),
            state="retired" if n % 10 == 0 else "current",
            labels=tuple(name for name, share in shares.items() if chance.random() < share),
        )
        for n in range(size)
    ]
    with library.engine.store.writing() as db:
        ours, theirs = namespaces.ensure(db, "default"), namespaces.ensure(db, "other")
        for n, record in enumerate(written):
            records.insert(db, ours if n % 7 else theirs, records.draft(record, searchable=False))
    listed = sorted((r for n, r in enumerate(written) if n % 7 and n % 10), key=lambda record: record.at)

    for _ in range(20):
        all_of, any_of = (chance.sample([*shares, "d:none"], chance.randrange(3)) for _ in range(2))
        since, until = sorted(chance.choice(written).at for _ in range(2))
        page = {"since": since, "until": until, "limit": 5, "offset": 3}
        having = [r for r in listed if since <= r.at < until and set(all_of) <= set(r.labels)]
        assert library.timeline(labels=all_of, **page) == having[3:8]
        having = [r for r in having if not any_of or set(any_of) & set(r.labels)]
        assert library.gather(all_of=all_of, any_of=any_of, **page) == having[::-1][3:8]
    assert counts(library) == Counter(name for record in listed for name in record.labels)
    assert list(counts(library, limit=1, offset=1)) == list(counts(library, prefix="b:")) == ["b:many"]


def test_search_filters_before_its_limit(library):
    early = library.add("An aside on the invoice, among many other things.", labels=["topic:aside"])
    best = [library.add(f"Invoice {n}.") for n in range(250)]
    late = library.add("A last word on the invoice, among yet other things.")

    assert ids(library.search("invoice", limit=1, labels=["topic:aside"])) == [early.id]
    assert ids(library.search("invoice", limit=1, until=best[0].at)) == [early.id]
    assert ids(library.search("invoice", limit=1, since=late.at)) == [late.id]


def test_a_file_is_listed_in_order_and_read_whole_through_an_edit(library, tmp_path):
    folder = write(tmp_path / "docs", {"long.md": notes(12), "other.md": "Other."})
    library.ingest(folder)
    old = library.gather(all_of=["file_name:long.md"], limit=100)
    library.ingest(write(folder, {"long.md": (text := notes(13, "new"))}))

    parts = library.gather(all_of=["file_name:long.md"], limit=100)
    (file,) = library.gather(all_of=["file_name:long.md"], kinds=["file"])
    (top,) = library.gather(kinds=["folder"])
    assert "".join(part.text for part in parts) == library.read(file.id).text == text
    assert library.timeline(labels=["file_name:long.md"], limit=100) == parts
    assert library.read(old[0].id).state == "retired"
    assert counts(library, prefix="file_name:l") == {"file_name:long.md": len(parts)}
    assert library.search("long", kinds=["file"])[0].id == file.id
    assert {hit.kind for hit in library.search("long")} == {"part"}

    links = [(r.record.id, r.outgoing, r.incoming) for r in library.traverse(file.id, limit=len(parts) + 1)]
    assert links == [(top.id, ("part_of",), ()), *((part.id, (), ("part_of",)) for part in parts)]

    library.forget([parts[1].id])
    assert library.read(file.id).truncated
    assert parts[1].id not in ids(library.gather(limit=100)) + reached(library, file.id, limit=100)
    with pytest.raises(NotFound):
        library.read(parts[1].id)


def test_traversal_takes_links_first_and_then_the_rarest_label(library):
    start = library.add("Start", labels=["a:common", "b:rare"])
    rare = library.add("Rare", labels=["b:rare"])
    common = [library.add(f"Common {n}", labels=["a:common"]) for n in range(3)]
    for _ in range(2):
        library.link(start.id, common[0].id, relation="cites")
    library.link(common[0].id, start.id)

    first = library.traverse(start.id)[0]
    assert (first.outgoing, first.incoming) == (("cites",), ("related_to",))
    assert first.shared_labels == ("a:common",)
    pages = [reached(library, start.id, limit=1, offset=n) for n in range(5)]
    assert pages == [[common[0].id], [rare.id], [common[2].id], [common[1].id], []]


def test_nothing_is_seen_of_a_private_thread_or_another_namespace(library):
    open_record = library.add("Open", labels=["topic:plans"])
    thread = library.open_context_governor("private")
    secret = thread.record("user", "The code is 4711.")
    thread.fork("fork")
    later = thread.record("user", "Said after the fork.")
    library.link(open_record.id, secret.id, thread_id="private")
    with LibraryOfContext(library.status()["path"], namespace="other") as other:
        foreign = other.add("Foreign", labels=["topic:plans", "client:hidden"])

    assert library.gather() == library.timeline() == [open_record]
    assert counts(library) == {"topic:plans": 1}
    assert reached(library, open_record.id) == []
    assert reached(library, open_record.id, thread_id="private") == [secret.id]
    assert library.gather(thread_id="private") == [later, secret, open_record]
    assert library.gather(thread_id="fork") == [secret, open_record]
    for hidden in (secret, foreign):
        with pytest.raises(NotFound):
            library.traverse(hidden.id)
        with pytest.raises(NotFound):
            library.link(open_record.id, hidden.id)
    thread.share()
    assert library.gather(kinds=["event"]) == [later, secret]


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ({"start_line": 2, "end_line": 2}, "twö\r\n"),
        ({"start_line": 2, "end_line": 99}, "twö\r\n三"),
        ({"start_line": 2, "offset": 2, "length": 1}, "ö"),
        ({"end_line": 1, "offset": 1, "length": 99}, "ne\n"),
        ({"start_line": 4}, ""),
        ({"offset": 99}, ""),
    ],
)
def test_a_range_is_read(library, wanted, text):
    record = library.read(library.add("one\ntwö\r\n三").id, **wanted)
    assert (record.text, record.truncated) == (text, True)


def test_bad_arguments_are_refused_by_name(library):
    one, two = ids([library.add("One"), library.add("Two")])
    for call, reason in [
        (lambda: library.link(one, two, relation="copy_of"), "keeps"),
        (lambda: library.link(one, two, relation=" Part_Of"), "keeps"),
        (lambda: library.link(one, one), "two records"),
        (lambda: library.gather(any_of="topic:x"), "any_of"),
        (lambda: library.gather(kinds="file"), "pass a list"),
        (lambda: library.search("one", kinds=["files"]), "use one of"),
        (lambda: library.timeline(limit=1_001, preview_characters=10), "1,000"),
        (lambda: library.labels(prefix=None), "prefix"),
        (lambda: library.read(one, start_line=3, end_line=2), "end_line"),
    ]:
        with pytest.raises(InvalidInput, match=reason):
            call()
    assert library.traverse(one) == []


def test_routes_give_previews_and_the_client_whole_records(tmp_path):
    text = json.dumps([{"n": n} for n in range(2_000)])
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 50_000}}
    with serving(tmp_path / "l.sqlite") as governor, connect(governor.socket) as library:
        record = library.add(text, labels=["type:json"])
        event = library.open_context_governor("t", shared=True).record("user", [image])
        library.link(event.id, record.id)

        assert library.gather() == library.timeline()[::-1] == [event, record]
        assert library.traverse(record.id)[0].record == event
        assert counts(library) == {"type:json": 1}
        assert library.read(record.id, offset=2, length=3).text == text[2:5]
        with governor.http() as http:
            answer = http.post("/library/gather", json={})
    assert len(answer.content) < 2_000
    assert [row["truncated"] for row in answer.json()] == [True, True]
    assert answer.json()[1]["text"] == text[:400]


def test_the_commands(library, tmp_path):
    database = library.status()["path"]
    library.ingest(write(tmp_path / "docs", {"prices.csv": TABLE}))
    (hit,) = library.search("Zanzibar", limit=1)
    assert hit.table_header == "city,price"

    def libctx(*arguments):
        return run_libctx(*arguments, "--db", database)

    text = "\x1b[2J[bold]First\r\n" + "Second line. " * 100
    piped = subprocess.run(
        [*LIBCTX, "add", "--label", "a:b", "--db", database], input=text.encode(), capture_output=True
    )
    added = piped.stdout.decode().strip()
    assert library.read(added).text == text
    assert libctx("read", added, "--end-line", 1).stdout == "\\x1b[2J[bold]First\n"
    assert libctx("link", added, hit.id, "--relation", "quotes").returncode == 0
    assert "quotes ->" in libctx("traverse", added).stdout
    assert libctx("labels", "a:").stdout.split() == ["1", "a:b"]
    assert libctx("read", label(hit, "file_id")).stdout == TABLE
    assert "\n    city,price" in libctx("search", "Zanzibar", "--limit", 1).stdout

    page = libctx("gather", "--limit", 1, "--json")
    assert [(row["text"], row["truncated"]) for row in json.loads(page.stdout)] == [(text[:400], True)]
    assert "--offset 1" in page.stderr
    assert "\\x1b[2J[bold]First" in libctx("timeline", "--label", "a:b").stdout

    (tmp_path / "latin").write_bytes(b"caf\xe9")
    assert "not UTF-8" in libctx("add", "--file", tmp_path / "latin").stderr
