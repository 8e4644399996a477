"""The text is what a reader of the page sees.

The files in office/ are our own text, saved by LibreOffice or, for form.pdf, by ReportLab.
"""

import io
import zipfile
from pathlib import Path

import pypdfium2
import pytest

from library_of_context.text.documents import Refused, cut
from library_of_context.text.documents.formats import has_ocr
from library_of_context.text.documents.readers import sheets
from support import documents as made
from support.documents import docx, paragraph, pdf, run, xlsx

OFFICE = Path(__file__).parent / "office"

without_ocr = pytest.mark.skipif(has_ocr(), reason="OCR is installed, so scans are read.")


@pytest.mark.parametrize("format", ["docx", "doc", "odt", "rtf", "pdf"])
def test_a_contract_reads_alike_in_every_format(converter, format):
    document = converter.read(OFFICE / f"terms.{format}")
    shown = [
        "Notice is [struck out: 30]90 days." if format == "pdf" else "Notice is 90 days.",
        "The deposit is [struck out: not] refundable.\n",
        "Give 5 µg or 6 µg to 10^6",
        "HEADER Draft é",
        "FOOTER page 1",
        "BOXED",
        "Footnote text",
        "| Bergen | 7 |",
        "a*b*c <tag> x_y_z",
        "لا الإنتاجية في عام 2024 والسلام",
        "שלום עולם 25 שקלים",
        *([] if format == "pdf" else ["1.1 Due\n\n(a) Cash\n\n2. Term", "COMMENT here", "| Oslo |  | 12 |"]),
    ]
    assert [text for text in shown if document.text.count(text) != 1] == []
    assert "HIDDEN" not in document.text
    assert (document.format, document.unread) == (format, [])


@pytest.mark.parametrize("format", ["xlsx", "xls", "ods"])
def test_a_workbook_reads_alike_in_every_format(converter, format):
    document = converter.read(OFFICE / f"terms.{format}")
    shown = [
        "| Fee | 1.5% |\n| Post | 01067 |\n| Price | £1,250.00 |",
        "| Err | #DIV/0! |\n| Old | [struck out: 30] |\n| Mixed | [struck out: 30]90 and 10^6",
        "| [hidden: HIDDENROW] |",
        "COMMENT here",
        "HIDDENSHEET",
    ]
    assert [text for text in shown if text not in document.text] == []
    assert [part.sheet for part in cut(document)][-2:] == ["Terms", "Secret (hidden)"]


@pytest.mark.parametrize("format", ["pptx", "odp"])
def test_slides_are_pages(converter, format):
    document = converter.read(OFFICE / f"slides.{format}")
    assert document.text == (
        "Title1\n\nNotice [struck out: 30]90, 5 µg 10^6\n\n[speaker notes] NOTES here\n\n"
        "[hidden slide]\n\nHIDDENSLIDE\n\nNo title here\n"
    )
    assert cut(document)[0].pages == (1, 3)


def test_word_looks_come_from_styles_and_symbols(read):
    def styled(text, properties):
        return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'

    symbol = '<w:r><w:sym w:font="{}" w:char="{}"/></w:r>'.format
    body = (
        run("5 ")
        + symbol("Symbol", "F06D")
        + run("g ")
        + symbol("Wingdings", "F0FE")
        + symbol("Odd Signs", "F041")
        + styled(" secret", '<w:rStyle w:val="Note"/>')
        + styled(" shown", '<w:rStyle w:val="Note"/><w:vanish w:val="0"/>')
        + styled(" tw", "<w:dstrike/>")
        + styled("ice", "<w:strike/>")
    )
    styles = '<w:style w:styleId="Note"><w:rPr><w:vanish/></w:rPr></w:style>'
    document = read("a.docx", docx(f"<w:p>{body}</w:p>", styles=styles))
    assert document.text == "5 µg ☑[symbol] shown [struck out: twice]\n"
    assert document.unread[0].startswith("some symbols")


def test_a_deleted_row_and_an_equation_in_word(read):
    rows = made.table(["Fee", "90"], ["Old", "30"]).replace(
        "</w:tr><w:tr>", "</w:tr><w:tr><w:trPr><w:del/></w:trPr>"
    )
    half = "<f><num><r><t>1</t></r></num><den><r><t>2</t></r></den></f>"
    equation = f'<w:p><oMath xmlns="{made.SCHEMAS}/officeDocument/2006/math">{half}</oMath></w:p>'
    assert read("a.docx", docx(rows + equation)).text == "| Fee | 90 |\n\n$\\frac{1}{2}$\n"


def test_rtf_as_word_writes_it(read):
    source = (
        r"{\rtf1\ansi\ansicpg1252\uc1{\fonttbl{\f0\froman{\*\panose 0202}Times;}"
        r"{\f3\fbidi \froman\fcharset2{\*\panose 0505}Symbol;}}\f0 "
        r'Give 5 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f3\fs24}}g'
        r" {\f3\'b1}2\v  \u8364\'80 secret\v0  caf\'e9 {\deleted\'e9\tab 30}\u8364\'80 90 \{x\}"
        r"\u-10179?\u-8704?\par}"
    )
    assert read("a.doc", source).text == "Give 5 µg ±2 café € 90 {x}😀\n"


def test_a_formula_without_a_value_is_marked_and_reported(read):
    cells = ["Total", {"xml": "><f>B1*1.2</f><v/>"}, {"xml": ' t="str"><f>""</f><v/>'}]
    document = read("a.xlsx", xlsx({"Bill": [["Net", 100], cells]}))
    assert "| Total | [formula with no saved value: =B1*1.2] |\n" in document.text
    [gap] = document.unread
    assert gap.startswith("Bill!B2: a formula with no saved value")


def test_many_numbers_keep_their_places_and_hidden_columns_are_marked(read):
    rows = [[n + 0.5, (45352 + n, made.DATE), "cost"] for n in range(130)]
    lines = read("a.xlsx", xlsx({"A": rows}, before='<cols><col min="3" max="3" hidden="1"/></cols>')).text
    assert lines.endswith(
        "| 128.5 | 2024-07-07 | [hidden: cost] |\n| 129.5 | 2024-07-08 | [hidden: cost] |\n"
    )


def test_html_marks_struck_and_hidden_text(read):
    page = (
        "<style>.old{text-decoration:line-through} p:empty{display:none} @media print{p{display:none}}"
        "</style><p>Notice: <del>30</del><ins>90</ins> days, "
        "<span class=old>not <b>&lt;1&gt;</b> ever</span>."
        "<div style='display: none'><p>One<p>Two</div><p hidden>Three<p>10<sup><s>3</s></sup>"
    )
    assert read("a.html", page).text == (
        "Notice: [struck out: 30]90 days, [struck out: not <1> ever].\n\n"
        "[hidden: One]\n\n[hidden: Two]\n\n[hidden: Three]\n\n10^[struck out: 3]\n"
    )


def test_an_epub_is_read_in_the_order_of_its_spine(read):
    page = '<html xmlns="http://www.w3.org/1999/xhtml"><body>{}</body></html>'.format
    items = "".join(f'<item id="{n}" href="{n}.xhtml" media-type="application/xhtml+xml"/>' for n in "ab")
    book = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
        '<rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
        "book.opf": f'<package xmlns="http://www.idpf.org/2007/opf"><manifest>{items}</manifest>'
        '<spine><itemref idref="b"/><itemref idref="a"/></spine></package>',
        "a.xhtml": page("<p><ruby>Then<rt>ðen</rt></ruby> <del>30</del>90.</p>"),
        "b.xhtml": page("<h1>Tides</h1><p><input type='checkbox' checked=''/>10<sup>6</sup></p>"),
    }
    assert read("a.epub", made.archive(book)).text == "Tides\n\n☑ 10^6\n\nThen [struck out: 30]90.\n"


def test_a_line_struck_by_hand_in_a_pdf(read):
    line = "/Annots[<</Subtype/StrikeOut/Rect[48 750 200 761]/QuadPoints[48 761 200 761 48 750 200 750]>>]"
    assert (
        read("a.pdf", pdf(["Fee: 90", "No pets."], on_page=line)).text == "Fee: 90\n[struck out: No pets.]\n"
    )


@without_ocr
def test_scanned_pages_are_marked_and_reported(read):
    scan = (2, 2, b"abcd")
    document = read("a.pdf", made.scanned_pdf("The lease follows.", scan, "", scan))
    assert document.unread == ["page 2, page 4: an image, and OCR is not installed"]
    assert document.text.startswith("The lease follows.\n\n[not read: page 2: an image")
    assert document.needs_ocr
    for name, content in {"a.pdf": made.scanned_pdf(scan), "a.txt": b"\x89PNG\r\n"}.items():
        with pytest.raises(Refused, match=r"No text.*`ocr` extra"):
            read(name, content)


@without_ocr
@pytest.mark.parametrize(("height", "is_reported"), [(600, True), (792, False)])
def test_a_scan_below_typed_text_is_reported_but_not_one_behind_its_text(read, height, is_reported):
    file = pypdfium2.PdfDocument(pdf(["This note was typed above a scan that was pasted in."] * 6))
    page, image = file[0], pypdfium2.PdfImage.new(file)
    image.set_bitmap(pypdfium2.PdfBitmap.new_native(2, 2, pypdfium2.raw.FPDFBitmap_Gray))
    image.set_matrix(pypdfium2.PdfMatrix().scale(612, height))
    page.insert_obj(image)
    page.gen_content()
    file.save(saved := io.BytesIO())
    assert bool(read("a.pdf", saved.getvalue()).unread) == is_reported


def test_paragraphs_of_a_text_box_in_a_header_are_read_once(read):
    box = f"<w:txbxContent>{paragraph('Draft')}</w:txbxContent>"
    choices = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    both = f"<mc:AlternateContent>{choices}</mc:AlternateContent>"
    assert (
        read("a.docx", docx(paragraph("Hi"), header=f"<w:p><w:r>{both}</w:r></w:p>")).text == "Draft\n\nHi\n"
    )


def test_the_open_tab_of_a_page_is_not_hidden(read):
    page = "<style>.tab{display:none} .tab.open{display:block}</style><p class='tab open'>A<p class=tab>B"
    assert read("a.html", page).text == "A\n\n[hidden: B]\n"


@pytest.mark.parametrize("format", ["docx", "doc", "odt", "rtf", "pdf"])
def test_powers_signs_and_notes_keep_their_meaning(converter, format):
    text = converter.read(OFFICE / f"supply.{format}").text
    shown = [
        "HEAD [struck out: Draft] Final",
        "Area 25 m2, CO2, 10^-3 mol",
        "1011_2 in binary",
        "the 1st day",
        "10^3 5.",
        "Dose 5 µg, ≥ 7, ΔT, R = 4 kΩ",
        "non-refundable",
        "Hidden note here.",
        "1500 درهم (شهريا) لشركة Acme Ltd قبل",
        *(
            []
            if format == "pdf"
            else ["2^n ways", "e^-x", "1 1/2 cups", "90 days.\n", "The fee is 500[footnote 1] euros."]
        ),
    ]
    assert [each for each in shown if each not in text.replace("\u2011", "-")] == []
    assert "HIDDEN note" not in text
    assert text.count("STYLEHIDDEN") == text.count("[hidden: STYLEHIDDEN]")
    assert ("DELETED footnote" in text) == (format == "pdf")  # The PDF was printed with its changes.


@pytest.mark.parametrize("format", ["docx", "odt", "doc", "rtf"])
def test_a_word_with_ruby_is_read_or_reported(converter, format):
    document = converter.read(OFFICE / f"supply.{format}")
    if format in ("doc", "rtf"):
        assert "with ruby: a Word field with no saved text]に行く" in document.text
        assert "with ruby" in document.unread[0]
    else:
        assert "\n東京に行く" in document.text


def test_the_answers_in_a_word_form(read):
    def field(code, form=""):
        edge = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
        start = edge("begin", f"<w:ffData>{form}</w:ffData>")
        return f"{start}<w:r><w:instrText>{code}</w:instrText></w:r>{edge('end', '')}"

    plans = (
        '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Basic"/><w:listEntry w:val="Gold"/></w:ddList>'
    )
    pieces = [
        field("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>') + run("Yes "),
        field("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/></w:checkBox>') + run("No, "),
        field("FORMDROPDOWN", plans) + run(", 10") + "<w:r><w:noBreakHyphen/></w:r>" + run("20 "),
        field(r' SYMBOL 109 \f "Symbol" \s 12 ') + run("g"),
    ]
    assert read("a.docx", docx(f"<w:p>{''.join(pieces)}</w:p>")).text == "☑ Yes ☐ No, Gold, 10-20 µg\n"


@pytest.mark.parametrize("format", ["pptx", "odp"])
def test_a_slide_starts_before_its_title(converter, format):
    document = converter.read(OFFICE / f"plan.{format}")
    starts = [document.text[at:].split("\n")[0] for at in document.outline.pages]
    assert starts == ["Plan", "[hidden slide]", "SLIDEFOOT", "Figures"]
    assert not document.unread


@pytest.mark.parametrize("format", ["xlsx", "ods"])
def test_a_loss_that_is_only_red_keeps_its_sign(converter, format):
    text = converter.read(OFFICE / f"formats.{format}").text
    assert "[Red]#,##0.00 | -1,234.50 |" in text
    assert "[Red](#,##0.00 | (1,234.50) |" in text
    assert "| 45352 |" not in text  # A date in one of Excel's formats for East Asia.


def test_html_shows_symbols_answers_clauses_and_quotations(read):
    page = (
        "<p>5 <span style='font-family:Symbol'><b>m</b><span style='font:7pt Times'>g</span>&nbsp;</span>"
        "<ol type=a><li><input type=checkbox checked>Yes<li><input value=90></ol>"
        "<blockquote>We agree.</blockquote><b style='display:block'>12</b>50"
    )
    assert read("a.html", page).text == "5 µg\n\na. ☑ Yes\n\nb. 90\n\n> We agree.\n\n12\n\n50\n"


def test_html_keeps_formulas_and_boxes_that_lie_side_by_side(read):
    page = (
        "<style>.row{display:flex}</style><p class=row><b>12</b><b>50</b>"
        "<p><q>Yes</q> <math><msqrt><mn>2</mn></msqrt><mo>+</mo><msup><mi>x</mi><mn>3</mn></msup></math>"
        "<p><math><semantics><mi>π</mi>"
        "<annotation encoding=application/x-tex>\\pi</annotation></semantics></math>"
        "<pre><span class=row><b>a</b><b>.b</b></span></pre>"
    )
    assert read("a.html", page).text == "12 50\n\n“Yes” √(2)+x^(3)\n\n$\\pi$\n\na.b\n"


@pytest.mark.parametrize(("setting", "text"), [("", "Hi\n"), ("<w:titlePg/>", "Draft\n\nHi\n")])
def test_a_header_for_the_first_page_is_read_only_if_it_is_shown(read, setting, text):
    reference = f'<w:headerReference xmlns:r="{made.LINKS}" w:type="first" r:id="rId1"/>'
    body = f"{paragraph('Hi')}<w:sectPr>{reference}{setting}</w:sectPr>"
    assert read("a.docx", docx(body, header=paragraph("Draft"))).text == text


def test_a_bar_in_a_cell_starts_no_column(read):
    assert read("a.xlsx", xlsx({"A": [["Tea | large", 3]]})).text.endswith("| Tea \\| large | 3 |\n")


@pytest.mark.parametrize(
    ("shown", "expected"),
    [("12.50 EUR", "-12.50 EUR"), ("12.50 kr", "-12.50 kr"), ("12.50 CR", "12.50 CR"), ("▲12.50", "▲12.50")],
)
def test_a_negative_amount_has_one_sign_whatever_its_unit(shown, expected):
    assert sheets.signed(shown, "-12.5") == expected


def test_the_choice_in_a_pdf_form_is_read_once_under_its_label(converter):
    assert converter.read(OFFICE / "form.pdf").text.endswith("[plan] Gold\n[Monthly fee] 90\n")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("101<sub>2</sub>, a<sub>n</sub>, x<sub>i</sub><sup>2</sup>", "101_2, a_n, x_i^2"),
        ("5<sup>m</sup>, (a+b)<sup>2</sup>, 2<sup>k+1</sup>", "5^m, (a+b)^2, 2^(k+1)"),
        ("clause 7.<sup>3</sup>, 2<sup>3</sup>/<sub>4</sub> miles", "clause 7.^3, 2 3/4 miles"),
        ("H<sub>2</sub>O, Mg(OH)<sub>2</sub>, 22<sup>nd</sup>, <sup>14</sup>C", "H2O, Mg(OH)2, 22nd, 14C"),
        ("Acme<sup>®</sup> in 1990<sup>[4]</sup>", "Acme® in 1990[4]"),
    ],
)
def test_raised_and_lowered_text_has_a_sign_where_it_would_be_misread(read, written, expected):
    assert read("a.html", f"<p>{written}").text == f"{expected}\n"


def test_a_pdf_line_is_not_broken_at_raised_or_lowered_text(read):
    def shifted(text, rise):
        return f") Tj /F 8 Tf {rise} Ts ({text}) Tj /F 10 Tf 0 Ts ("

    lines = ["Notes on the sample", f"2{shifted('8', 5)} drops of H{shifted('2', -5)}O"]
    assert read("a.pdf", pdf(lines)).text == "Notes on the sample\n2^8 drops of H2O\n"


@pytest.mark.parametrize(
    ("code", "seconds", "expected"),
    [
        ("mm:ss.00", 9.58, "00:00:09.58"),
        ("mm:ss.0", 59.96, "00:01:00.0"),
        ("[h]:mm:ss.000", -61.5, "-0:01:01.500"),
        ("yyyy-mm-dd hh:mm:ss.000", 45352 * 86400 + 0.75, "2024-03-01 00:00:00.750"),
        (None, 61.26, "00:01:01.3"),
    ],
)
def test_a_time_keeps_the_decimals_of_its_seconds(code, seconds, expected):
    number = sheets.Number(repr(seconds / 86400), sheets.number_format(47, code), struck=False)
    assert sheets.shown_numbers([number], from_1904=False) == {number: expected}


def test_a_watermark_in_word_is_read(read):
    shape = '<shape xmlns="urn:schemas-microsoft-com:vml"><textpath string="WITHDRAWN"/></shape>'
    file = docx(paragraph("Fee: 90"), header=f"<w:p><w:r><w:pict>{shape}</w:pict></w:r></w:p>")
    assert read("a.docx", file).text == "WITHDRAWN\n\nFee: 90\n"


def edited(name, member, old, new):
    with zipfile.ZipFile(OFFICE / name) as opened:
        members = {each: opened.read(each) for each in opened.namelist()}
    assert old.encode() in members[member]
    return made.archive(members | {member: members[member].replace(old.encode(), new.encode())})


def test_a_page_number_does_not_take_an_ods_footer_with_it(converter, read):
    footer = (
        "<style:footer><text:p>Without VAT <text:page-number>1</text:page-number></text:p></style:footer>"
    )
    file = edited("terms.ods", "styles.xml", "</style:master-page>", f"{footer}</style:master-page>")
    assert "\nWithout VAT\n" in read("a.ods", file).text
    assert "Page" not in converter.read(OFFICE / "terms.ods").text


def test_the_placeholder_of_a_slide_number_is_not_text(converter, read):
    field = "<text:page-number>&lt;number&gt;</text:page-number>"
    file = edited("slides.odp", "content.xml", "NOTES here", f"NOTES here{field}")
    assert read("a.odp", file).text == converter.read(OFFICE / "slides.odp").text


def test_a_notice_on_the_master_slide_is_read_once(read):
    box = "<p:sp><p:txBody><a:p><a:r><a:t>Figures are not audited</a:t></a:r></a:p></p:txBody></p:sp>"
    file = edited("slides.pptx", "ppt/slideMasters/slideMaster1.xml", "</p:spTree>", f"{box}</p:spTree>")
    assert read("a.pptx", file).text.endswith("No title here\n\nFigures are not audited\n")
