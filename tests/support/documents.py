"""Small PDF, Word, Excel and Outlook files, built from their markup."""

import io
import struct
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


def xlsx(sheets, *, before="", after="", comments=""):
    """A cell is text, a number, a truth value, None, a number and its style, or the end of its markup."""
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
        members[f"xl/{part}"] = f"<worksheet {EXCEL}>{before}<sheetData>{data}</sheetData>{after}</worksheet>"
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
            case {"xml": xml}:
                cells += f"<c {at}{xml}</c>"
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
    return _pdf_file(objects, locked)


def _pdf_file(objects, locked=False):
    text, offsets = "%PDF-1.4\n", ""
    for number, body in enumerate(objects, 1):
        offsets += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]" * locked
    size = len(objects) + 1
    index = f"xref\n0 {size}\n0000000000 65535 f \n{offsets}trailer<</Size {size}/Root 1 0 R{lock}>>"
    return f"{text}{index}\nstartxref\n{len(text)}\n%%EOF\n".encode("latin-1")


def scanned_pdf(*pages):
    """A page is a line of text, or a width, a height and the grey pixels of an image that covers it."""
    kids = " ".join(f"{4 + 3 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 150]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in pages:
        is_text = isinstance(page, str)
        width, height, pixels = (1, 1, b"\0") if is_text else page
        drawn = f"BT /F 20 Tf 40 70 Td ({page}) Tj ET" if is_text else "600 0 0 150 0 0 cm /I Do"
        resources = f"<</Font<</F 3 0 R>>/XObject<</I {len(objects) + 3} 0 R>>>>"
        image = f"/Subtype/Image/Width {width}/Height {height}/ColorSpace/DeviceGray/BitsPerComponent 8"
        objects += [
            f"<</Type/Page/Parent 2 0 R/Resources{resources}/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream",
            f"<<{image}/Length {len(pixels)}>>stream\n{pixels.decode('latin-1')}\nendstream",
        ]
    return _pdf_file(objects)


def ole(tree):
    """Office's older container. `tree` maps a name to bytes, fewer than 4,096, or to another tree."""
    none, end = 0xFFFFFFFF, 0xFFFFFFFE
    entries, small, small_chain = [], bytearray(), []

    def chain(start, count):
        return [*range(start + 1, start + count), end] if count else []

    def enter(name, held, kind):
        entries.append(
            entry := {"name": name, "kind": kind, "next": none, "child": none, "at": end, "size": 0}
        )
        if isinstance(held, bytes):
            count = -(-len(held) // 64)
            entry.update(at=len(small_chain) if count else end, size=len(held))
            small_chain.extend(chain(len(small_chain), count))
            small.extend(held.ljust(64 * count, b"\0"))
            return entry
        previous, link = entry, "child"
        for child, content in held.items():
            previous[link] = len(entries)
            previous, link = enter(child, content, 2 if isinstance(content, bytes) else 1), "next"
        return entry

    def numbers(listed, size):
        return struct.pack(f"<{len(listed)}I", *listed).ljust(size, b"\xff")

    def sectors(size):
        return -(-size // 512)

    root = enter("Root Entry", tree, 5)
    counts = [sectors(128 * len(entries)), sectors(4 * len(small_chain)), sectors(len(small))]
    root.update(at=1 + counts[0] + counts[1], size=len(small))
    table, directory = [0xFFFFFFFD], b""
    for count in counts:
        table += chain(len(table), count)
    for each in entries:
        name = each["name"].encode("utf-16-le")
        links = none, each["next"], each["child"]
        directory += struct.pack(
            "<64sHBB3I36xIQ", name, len(name) + 2, each["kind"], 1, *links, each["at"], each["size"]
        )
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, 1 + counts[0], counts[1], end, 0
    )
    return (
        header
        + numbers([0], 436)
        + numbers(table, 512)
        + directory.ljust(512 * counts[0], b"\0")
        + numbers(small_chain, 512 * counts[1])
        + small.ljust(512 * counts[2], b"\0")
    )


def outlook(properties, *, header_bytes=32, **storages):
    """The tree of an Outlook message, recipient or attachment. A property is a number, text or bytes."""
    tree, listed = dict(storages), bytes(header_bytes)
    for number, held in properties.items():
        if isinstance(held, int):
            listed += struct.pack("<HHIQ", 3, number, 6, held)
        else:
            kind, data = (0x1F, held.encode("utf-16-le")) if isinstance(held, str) else (0x102, held)
            tree[f"__substg1.0_{number:04X}{kind:04X}"] = data
            listed += struct.pack("<HHIQ", kind, number, 6, len(data))
    return tree | {"__properties_version1.0": listed}
