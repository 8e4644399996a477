"""Files into text with no word changed, or a refusal that gives the cause."""

import os
import random
import signal
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from library_of_context.text.documents import Converter, Refused, cut
from support import documents as made
from support.documents import cell, docx, paragraph, pdf, run, table, xlsx
from support.processes import eventually

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Finds processes through /proc.")


SAMPLES = {
    "cp1252": "Le café coûte 3 € dans le bar qui se trouve près de l’hôtel, mais il est déjà fermé.\n",
    "latin-1": "name,city\nJosé,Köln\n",
    "cp1250": "Zażółć gęślą jaźń, bo w porcie stoją już żurawie i łodzie.\n",
    "iso8859-2": "jmeno;mesto\nJiří;Plzeň\n",
    "cp1251": "Судно прибыло в порт утром и встало у северного причала.\n",
    "cp1253": "Το πλοίο έφτασε στο λιμάνι το πρωί και έδεσε στην προβλήτα.\n",
    "cp1256": "وصلت السفينة إلى الميناء في الصباح ورست عند الرصيف الشمالي\n",
    "cp932": "船は朝、港に着いて北の岸壁に停泊しました。\n",
    "iso2022_jp": "船は朝、港に着いて北の岸壁に停泊しました。\n",
    "gb18030": "这艘船早上到达港口，停靠在北边的码头。\n",
    "big5": "這艘船早上到達港口，停靠在北邊的碼頭。\n",
    "cp949": "배는 아침에 항구에 도착하여 북쪽 부두에 정박했습니다.\n",
}


@pytest.mark.parametrize("own", SAMPLES)
def test_text_is_the_same_in_every_encoding(read, own):
    text = SAMPLES[own]
    for encoding in (own, "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        document = read("note.txt", text.replace("\n", "\r\n").encode(encoding))
        assert (document.text, bool(document.encoding)) == (text, encoding == own), encoding


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-be"])
def test_unicode_needs_no_byte_order_mark(read, encoding):
    assert read("a.csv", "name\n港口\n".encode(encoding)).text == "name\n港口\n"


def test_a_few_accents_among_many_plain_rows_are_read_as_written(read):
    text = "Ada Lind;Oslo;12,50\n" * 200 + "Hélène;Besançon;3\nSøren;Århus;4\n"
    document = read("a.csv", text.encode("cp1252"))
    assert (document.text, document.encoding) == (text, "cp1252")


@pytest.mark.parametrize("text", ["\x1b[1mok\x1b[0m", "BMW,320d\n", "ID3,Köln\n"])
def test_colour_codes_or_a_start_like_a_signature_do_not_make_text_binary(read, text):
    assert read("a.log", text.encode()).text == text


def test_text_that_starts_like_a_signature_is_read_in_the_encoding_that_is_set(tmp_path):
    (tmp_path / "cars.csv").write_bytes("BMW,Köln\n".encode("cp1252"))
    with Converter(encoding="cp1252") as converter:
        assert converter.read(tmp_path / "cars.csv").text == "BMW,Köln\n"


def test_a_log_with_zero_bytes_is_read_once_its_encoding_is_set(read, tmp_path):
    content = b"up\n" + bytes(4096) + b"up again\n"
    with pytest.raises(Refused, match="set its encoding"):
        read("a.log", content)
    (tmp_path / "noise.bin").write_bytes(bytes(range(256)))
    with Converter(encoding="utf-8") as converter:
        assert converter.read(tmp_path / "a.log").text == content.decode()
        with pytest.raises(Refused, match="binary"):
            converter.read(tmp_path / "noise.bin")


def test_unicode_with_a_stray_byte_is_reported_and_can_be_set(read, tmp_path):
    assert read("a.log", "José came. ".encode() * 9 + b"\xff and left.").encoding
    with Converter(encoding="utf-8") as converter:
        assert converter.read(tmp_path / "a.log").text.endswith("José came. \ufffd and left.")


def test_a_log_cut_inside_a_character_is_still_utf8(read):
    document = read("a.log", "港口的起重机清晨开始".encode()[:-1])
    assert document.text == "港口的起重机清晨开\ufffd"
    assert "not valid utf-8" in document.unread[0]


@pytest.mark.parametrize(
    ("name", "content", "format", "converted"),
    [
        ("a.MD", "# Hi", "markdown", False),
        ("Makefile", "all:", "txt", False),
        ("empty.py", "", "py", False),
        ("page.jinja", "<html>{{ x }}", "jinja", False),
        ("export.xls", "<!DOCTYPE html><p>Hi", "html", True),
        ("a.txt", pdf(["Hi"]), "pdf", True),
        ("a.xlsx", docx(paragraph("Hi")), "docx", True),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_content_decides_the_format(read, name, content, format, converted):
    document = read(name, content)
    assert (document.format, document.converted) == (format, converted)


def test_pdf_parts_know_their_page_and_heading(read):
    body = [f"Crane {n} lifts its load at dawn." for n in range(35)]
    parts = cut(read("a.pdf", pdf([(20, "Cranes"), *body], [], [(20, "Tides"), *body])))
    assert [(part.pages, part.headings) for part in parts] == [((1, 1), ("Cranes",)), ((3, 3), ("Tides",))]
    [part] = cut(read("b.pdf", pdf(["2.1 Cranes", *body], bookmark="Cranes")))
    assert part.headings == ("2.1 Cranes",)


def test_pdf_words_are_whole_and_notes_are_kept(read):
    lines = ["The \x01rst long-term agree-", "ment is a long-", "term one with Franco-", "German owners."]
    notes = "/Annots[<</Subtype/Text/Contents(Check this)>><</Subtype/Widget/T(Fee)/V(90)>>]"
    assert read("a.pdf", pdf(lines, on_page=notes)).text == (
        "The first long-term agreement is a long-term one with Franco-German owners.\n"
        "[comment] Check this\n[Fee] 90\n"
    )


def test_docx_reads_with_changes_accepted_and_notes_kept(read):
    box = f"<w:pict><w:txbxContent>{paragraph('Boxed')}</w:txbxContent></w:pict>"
    body = (
        f"<w:p>{run('Pay ')}<w:del><w:r><w:delText>80</w:delText></w:r></w:del><w:ins>{run('90')}</w:ins>"
        f'<w:moveFrom>{run("moved")}</w:moveFrom><w:r><w:commentReference w:id="0"/></w:r>{run(" now.")}'
        '<w:r><w:endnoteReference w:id="7"/></w:r><w:r><mc:AlternateContent>'
        f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>"
    )
    file = docx(
        body,
        header=paragraph("Draft"),
        footer=paragraph("Private"),
        endnotes=f'<w:endnote w:id="0"><w:p/></w:endnote><w:endnote w:id="7">{paragraph("Net.")}</w:endnote>',
        comments=f'<w:comment w:id="0" w:author="Legal">{paragraph("Agreed")}</w:comment>',
    )
    assert read("a.docx", file).text == (
        "Draft\n\nPay 90 now.[endnote 1] [comment 1]\n\nBoxed\n\nPrivate\n\n"
        "Endnotes\n\n[endnote 1] Net.\n\nComments\n\n[comment 1] Legal: Agreed\n"
    )


def test_docx_clauses_keep_their_numbers(read):
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for depth, (style, label) in enumerate(
            [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
        )
    )
    at = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr>'.format
    titled = '<w:pStyle w:val="Titre1"/>'
    clauses = [("Fees", titled), ("Due", at(1)), ("Cash", at(2)), ("Term", titled), ("Ends", at(1))]
    document = read(
        "a.docx",
        docx(
            "".join(paragraph(*clause) for clause in clauses),
            styles=f'<w:style w:styleId="Titre1"><w:name w:val="heading 1"/><w:pPr>{at(0)}</w:pPr></w:style>',
            numbering=f'<w:abstractNum w:abstractNumId="3">{levels}</w:abstractNum>'
            '<w:num w:numId="1"><w:abstractNumId w:val="3"/></w:num>',
        ),
    )
    assert document.text == "1. Fees\n\n1.1 Due\n\n(i) Cash\n\n2. Term\n\n2.1 Ends\n"
    assert cut(document)[0].headings == ("1. Fees",)


def test_merged_and_nested_tables_read_alike_in_word_and_html(read):
    word = table(
        ["Port", cell("Load", '<w:gridSpan w:val="2"/>')],
        [cell("Oslo", '<w:vMerge w:val="restart"/>'), "1", "2"],
        [cell("", "<w:vMerge/>"), "3", table(["x", "y"])],
    )
    page = (
        "<table><tr><th>Port<th colspan=2>Load<tr><td rowspan=2>Oslo<td>1<td>2"
        "<tr><td>3<td><table><tr><td>x<td>y</table></table>"
    )
    expected = "| Port | Load |  |\n| Oslo | 1 | 2 |\n| Oslo | 3 | \\| x \\| y \\| |\n"
    assert read("a.docx", docx(word)).text == read("a.html", page).text == expected


def test_long_tables_carry_their_header_in_every_format(read):
    rows = [["ship", "tons"], *([f"ship {n}", str(n)] for n in range(300))]
    files = {
        "a.docx": docx(table(*rows)),
        "a.html": "<table>" + "".join(f"<tr><td>{ship}<td>{tons}" for ship, tons in rows),
        "a.xlsx": xlsx({"Log": [["Arrivals"], [], *rows]}),
    }
    for name, content in files.items():
        first, *later = cut(read(name, content))
        assert "| ship | tons |" in first.text
        assert {part.table_header for part in later} == {"| ship | tons |"}


def test_xlsx_keeps_sheets_values_and_notes(read):
    times = [(45352, made.DATE), (45352.5, made.MOMENT), (0.75, made.TIME), (1.5, made.DURATION)]
    file = xlsx(
        {"Times": [times], "Sums": [["007", 12, None, 0.1 + 0.2, 0.00001, 4111111111111111, True, "#N/A"]]},
        comments='<comment ref="A1"><text><t>Launch</t></text></comment>',
        after="<headerFooter><oddFooter>&amp;L&amp;12R&amp;&amp;D</oddFooter></headerFooter>",
    )
    first, second = cut(read("a.xlsx", file))
    assert (first.sheet, second.sheet) == ("Times", "Sums")
    assert first.text == (
        "Times\n\n| 2024-03-01 | 2024-03-01 12:00:00 | 18:00:00 | 36:00:00 |\n\n"
        "[comment on A1] Launch\n\nR&D\n\n"
    )
    assert "| 007 | 12 | 0.3 | 0.00001 | 4111111111111111 | TRUE | #N/A |" in second.text


def test_html_keeps_what_a_reader_sees(read):
    document = read(
        "a.htm",
        "<title>Port</title><style>p{}</style><h2>Cranes<a href='#c'>¶</a></h2><script>track()</script>"
        "<p>A <b>he</b>avy\n  load &amp; 10<sup>6</sup><br>tons<!-- no -->"
        "<ol start=3><li><p>Lift<li>Drop</ol>"
        "<pre>if up:\n    <i>lift</i>()<br>done</pre>" + "<div>" * 3000 + "<a>Home</a><a>Help</a>",
    )
    assert document.text == (
        "Port\n\nCranes\n\nA heavy load & 10^6\ntons\n\n3. Lift\n\n4. Drop\n\n"
        "if up:\n    lift()\ndone\n\nHome Help\n"
    )
    assert cut(document)[0].headings == ("Port", "Cranes")


@pytest.mark.parametrize(
    ("label", "saved", "text"),
    [("koi8-r", "koi8-r", "да"), ("latin1", "cp1252", "It’s €5"), ("iso-8859-2", "iso8859-2", "Příliš")],
)
def test_html_is_read_in_its_declared_charset(read, label, saved, text):
    for encoding in (saved, "utf-8", "utf-16"):  # An editor saves it again, and leaves the declaration.
        assert read("a.html", f'<meta charset="{label}"><p>{text}'.encode(encoding)).text == f"{text}\n"


def claiming_a_gigabyte(archive):
    at = archive.rindex(b"PK\1\2") + 24
    return archive[:at] + struct.pack("<I", 2**30) + archive[at + 4 :]


REFUSALS = {
    "locked.pdf": (pdf(["Secret"], locked=True), "password"),
    "locked.xlsx": (made.ole({"EncryptedPackage": b"x"}), "password"),
    "scan.pdf": (pdf([], []), "No text"),
    "app.html": (b"<script>start()</script>", "No text"),
    "cut.pdf": (pdf(["Hi"])[:60], "Damaged"),
    "cut.docx": (docx(paragraph("Hi"))[:200], "Damaged"),
    "broken.docx": (docx("<w:p>"), "Damaged"),
    "empty.xlsx": (b"", "Damaged"),
    "locked.doc": (made.ole({"WordDocument": struct.pack("<2H6xH", 0xA5EC, 0xC1, 0x100)}), "password"),
    "cut.doc": (made.ole({"WordDocument": b"x"})[:600], "Damaged"),
    "plan.vsd": (made.ole({"VisioDocument": b"x"}), "No converter"),
    "cut.rtf": (rb"{\rtf1 The fee is", "Damaged"),
    "cut.ipynb": (b'{"cells": [', "Damaged"),
    "empty.pptx": (b"", "Damaged"),
    "files.zip": (made.archive({"a.txt": "Hi"}), "No converter"),
    "noise.bin": (b"a\0" + random.Random(1).randbytes(20_000), "binary"),
    "data.bin": (bytes(range(256)) * 8, "binary"),
    "sparse.db": (b"page".ljust(1024, b"\0") * 8, "binary"),
    "zeros.txt": (bytes(4096), "binary"),
    "long.pdf": (pdf(*[[]] * 10_001), "10,001, and the limit is 10,000"),
    "bomb.docx": (claiming_a_gigabyte(docx("")), "limit is 512 MB"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_gives_the_cause(read, name):
    content, cause = REFUSALS[name]
    with pytest.raises(Refused, match=cause):
        read(name, content)
    assert read("next.html", "<p>Fine").text == "Fine\n"


@on_linux
def test_only_regular_files_of_a_sane_size_are_read(converter, tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**30)
    (tmp_path / "link").symlink_to(__file__)
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"huge": "1,024 MB", "link": "link", "pipe": "regular", "gone": "no such"}.items():
        with pytest.raises(Refused, match=cause):
            converter.read(tmp_path / name)


@pytest.fixture
def page(tmp_path):
    (tmp_path / "page.html").write_text("<p>Fine")
    return tmp_path / "page.html"


def children(pid):
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def frozen_process(converter, page):
    before = children(os.getpid())
    converter.read(page)
    [pid] = children(os.getpid()) - before
    os.kill(pid, signal.SIGSTOP)
    return pid


@on_linux
def test_a_crash_costs_one_file(page):
    with Converter() as converter:
        threading.Timer(0.5, os.kill, (frozen_process(converter, page), signal.SIGKILL)).start()
        with pytest.raises(Refused, match="crashed"):
            converter.read(page)
        assert converter.read(page).text == "Fine\n"


@on_linux
def test_a_hang_costs_one_file(page, tmp_path):
    (tmp_path / "large.html").write_text("<p>More than a pipe holds." * 50_000)
    with Converter(timeout_seconds=2) as converter:
        pid = frozen_process(converter, page)
        with pytest.raises(Refused, match="time limit of 2 s"):
            converter.read(tmp_path / "large.html")
        assert pid not in children(os.getpid())
        assert converter.read(page).text == "Fine\n"


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


@on_linux
def test_the_process_serves_an_unguarded_script_and_ends_with_it(page, tmp_path):
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/sitecustomize.py").write_text(
        "import sys\nif sys.flags.safe_path:\n"
        "    print('noise', end='', flush=True)\n"
        "    sys.addaudithook(lambda event, args: event == 'import' and print('noise', flush=True))"
    )
    (tmp_path / "queue.py").write_text("raise SystemExit('A file being read was imported.')")
    (tmp_path / "hooks/script.py").write_text(
        "from pathlib import Path\nfrom library_of_context.text.documents import Converter\n"
        "converter = Converter()\nprint(converter.read(Path('page.html')).text, flush=True)\ninput()"
    )
    command, pipe = [sys.executable, "hooks/script.py"], subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, stdin=pipe, stdout=pipe) as script:
        assert script.stdout.readline() == b"Fine\n"
        [pid] = children(script.pid)
        script.kill()
    eventually(lambda: has_ended(pid))
