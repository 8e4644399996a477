"""Small PDF, Word and Excel files, built from their markup."""

import io
import zipfile
from xml.sax.saxutils import escape

SCHEMAS = "http://schemas.openxmlformats.org"
LINKS = f"{SCHEMAS}/officeDocument/2006/relationships"
WORD = f'xmlns:w="{SCHEMAS}/wordprocessingml/2006/main" xmlns:mc="{SCHEMAS}/markup-compatibility/2006"'
EXCEL = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{LINKS}"'
DATE, MOMENT, TIME, DURATION = 1, 2, 3, 4  # The cell styles of `xlsx`.


def archive(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in members.items():
            opened.writestr(name, content)
    return packed.getvalue()


def links(*targets):
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{LINKS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def run(text):
    return f'<w:r><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{run(text)}</w:p>"


def cell(content, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content if '<' in content else paragraph(content)}</w:tc>"


def table(*rows):
    cells = ("".join(each if each.startswith("<w:tc>") else cell(each) for each in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def docx(body, **parts):
    return archive(
        {
            "_rels/.rels": links(("officeDocument", "word/document.xml")),
            "word/document.xml": f"<w:document {WORD}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": links(*((kind, f"{kind}.xml") for kind in parts)),
            **{f"word/{kind}.xml": f"<w:{kind} {WORD}>{xml}</w:{kind}>" for kind, xml in parts.items()},
        }
    )


def xlsx(sheets, *, after="", comments=""):
    """A cell is text, a number, a truth value, None, or a number and its style."""
    names = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>' for n, name in enumerate(sheets, 1))
    styles = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 14, 22, 21, 46))
    parts = [("worksheet", f"worksheets/sheet{n}.xml") for n in range(1, len(sheets) + 1)]
    members = {
        "_rels/.rels": links(("officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": f"<workbook {EXCEL}><sheets>{names}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": links(*parts, ("styles", "styles.xml")),
        "xl/styles.xml": f"<styleSheet {EXCEL}><cellXfs>{styles}</cellXfs></styleSheet>",
        "xl/worksheets/_rels/sheet1.xml.rels": links(("comments", "../comments1.xml")),
        "xl/comments1.xml": f"<comments {EXCEL}><commentList>{comments}</commentList></comments>",
    }
    for (_, part), rows in zip(parts, sheets.values(), strict=True):
        data = "".join(_row(number, row) for number, row in enumerate(rows, 1))
        members[f"xl/{part}"] = f"<worksheet {EXCEL}><sheetData>{data}</sheetData>{after}</worksheet>"
    return archive(members)


def _row(number, row):
    cells = ""
    for column, held in zip("ABCDEFGHIJ", row, strict=False):
        at = f'r="{column}{number}"'
        match held:
            case "#N/A":
                cells += f'<c {at} t="e"><f>NA()</f><v>{held}</v></c>'
            case str():
                cells += f'<c {at} t="inlineStr"><is><t>{escape(held)}</t></is></c>'
            case bool():
                cells += f'<c {at} t="b"><v>{held:d}</v></c>'
            case int() | float():
                cells += f"<c {at}><v>{held}</v></c>"
            case (serial, style):
                cells += f'<c {at} s="{style}"><v>{serial}</v></c>'
    return f'<row r="{number}">{cells}</row>'


def pdf(*pages, on_page="", bookmark=None, locked=False):
    """A page is a list of lines, each text or a size and text. Byte 1 is the ligature of f and i."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[1/fi]>>>>"
    kids = " ".join(f"{6 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 4 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 612 792]>>",
        font,
        "<</First 5 0 R/Last 5 0 R>>" if bookmark else "<<>>",
        f"<</Title({bookmark})/Parent 4 0 R/Dest[6 0 R/Fit]>>",
    ]
    for lines in pages:
        sized = [line if isinstance(line, tuple) else (10, line) for line in lines]
        shown = "".join(f"/F {size} Tf 0 -{size + 4} Td ({text}) Tj " for size, text in sized)
        stream = f"BT 50 780 Td {shown}ET"
        contents = f"/Contents {len(objects) + 2} 0 R"
        objects += [
            f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>{contents}{on_page}>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    text, offsets = "%PDF-1.4\n", ""
    for number, body in enumerate(objects, 1):
        offsets += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]" * locked
    size = len(objects) + 1
    index = f"xref\n0 {size}\n0000000000 65535 f \n{offsets}trailer<</Size {size}/Root 1 0 R{lock}>>"
    return f"{text}{index}\nstartxref\n{len(text)}\n%%EOF\n".encode("latin-1")
