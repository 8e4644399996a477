"""Numbers, ticks and chart data read as the page shows them."""

import pytest

from support.documents import LINKS, SCHEMAS, archive, docx, links, paragraph

DRAWING = f"{SCHEMAS}/drawingml/2006"
NAMESPACES = (
    f'xmlns:p="{SCHEMAS}/presentationml/2006/main" xmlns:a="{DRAWING}/main" '
    f'xmlns:c="{DRAWING}/chart" xmlns:r="{LINKS}"'
)


def pptx(shapes, chart=""):
    slides = '<p:sldIdLst><p:sldId id="256" r:id="rId1"/></p:sldIdLst>'
    plot = f"<c:chart><c:plotArea>{chart}</c:plotArea></c:chart>"
    return archive(
        {
            "_rels/.rels": links(("officeDocument", "ppt/presentation.xml")),
            "ppt/presentation.xml": f"<p:presentation {NAMESPACES}>{slides}</p:presentation>",
            "ppt/_rels/presentation.xml.rels": links(("slide", "slide.xml")),
            "ppt/slide.xml": f"<p:sld {NAMESPACES}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>",
            "ppt/_rels/slide.xml.rels": links(("chart", "chart.xml")),
            "ppt/chart.xml": f"<c:chartSpace {NAMESPACES}>{plot}</c:chartSpace>",
        }
    )


def chart(kind, **columns):
    """A slide with one series. Each column is a number format and its values by index."""
    series = ""
    for name, (code, values) in columns.items():
        points = "".join(f'<c:pt idx="{index}"><c:v>{value}</c:v></c:pt>' for index, value in values.items())
        cache = f"<c:numCache><c:formatCode>{code}</c:formatCode>{points}</c:numCache>"
        series += f"<c:{name}><c:numRef>{cache}</c:numRef></c:{name}>"
    frame = (
        f'<a:graphic><a:graphicData uri="{DRAWING}/chart"><c:chart r:id="rId1"/></a:graphicData></a:graphic>'
    )
    return pptx(f"<p:graphicFrame>{frame}</p:graphicFrame>", f"<c:{kind}><c:ser>{series}</c:ser></c:{kind}>")


def test_a_chart_keeps_its_formats_and_its_gaps(read):
    months = "yyyy-mm-dd", {0: 45292, 1: 45323, 2: 45352}
    text = read("a.pptx", chart("lineChart", cat=months, val=("0%", {0: 0.25, 2: 0.75}))).text
    assert text.endswith("| 2024-01-01 | 25% |\n| 2024-02-01 |  |\n| 2024-03-01 | 75% |\n")


def test_a_scatter_chart_keeps_its_points(read):
    file = chart("scatterChart", xVal=("General", {0: 1.5, 1: 3}), yVal=("General", {0: 20, 1: 40}))
    assert read("a.pptx", file).text.endswith("| 1 | (1.5, 20) |\n| 2 | (3, 40) |\n")
    file = chart("bubbleChart", yVal=("General", {0: 20}), bubbleSize=("0%", {0: 0.5}))
    assert read("a.pptx", file).text.endswith("| 1 | (1, 20) size 50% |\n")


def test_each_list_on_a_slide_has_its_own_numbers(read):
    number = '<a:buAutoNum type="{}" startAt="{}"/>'.format
    items = [
        (0, number("arabicPeriod", 1), "Order"),
        (1, number("alphaLcParenR", 1), "Online"),
        (0, number("arabicPeriod", 1), "Pay"),
        (1, number("alphaLcParenR", 1), "Cash"),
        (0, "<a:buNone/>", "Returns"),
        (0, number("arabicPeriod", 1), "Call"),
        (0, number("romanUcPeriod", 4), "Send"),
        (0, '<a:buFont typeface="Wingdings"/><a:buChar char="û"/>', "Refund"),
    ]
    body = "".join(
        '<a:p><a:pPr lvl="{}">{}</a:pPr><a:r><a:t>{}</a:t></a:r></a:p>'.format(*item) for item in items
    )
    text = read("a.pptx", pptx(f"<p:sp><p:txBody>{body}</p:txBody></p:sp>")).text
    assert (
        text.replace("\n\n", ", ")
        == "1. Order, a) Online, 2. Pay, a) Cash, Returns, 1. Call, IV. Send, ✗ Refund\n"
    )


def word_checklist():
    numbering = "".join(
        f'<w:abstractNum w:abstractNumId="{n}"><w:lvl w:ilvl="0"><w:numFmt w:val="bullet"/>'
        f'<w:lvlText w:val="{tick}"/></w:lvl></w:abstractNum>'
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="{n}"/></w:num>'
        for n, tick in enumerate("☑☐", 1)
    )
    item = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="{}"/></w:numPr>'.format
    return docx(paragraph("Signed", item(1)) + paragraph("Paid", item(2)), numbering=numbering)


def opendocument_checklist():
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    namespaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "style", "text"))
    styles = body = ""
    for tick, text in ("☑", "Signed"), ("☐", "Paid"):
        level = f'<text:list-level-style-bullet text:level="1" text:bullet-char="{tick}"/>'
        styles += f'<text:list-style style:name="{text}">{level}</text:list-style>'
        item = f"<text:list-item><text:p>{text}</text:p></text:list-item>"
        body += f'<text:list text:style-name="{text}">{item}</text:list>'
    content = (
        f"<office:document-content {namespaces}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:text>{body}</office:text></office:body></office:document-content>"
    )
    return archive({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


@pytest.mark.parametrize("make", [word_checklist, opendocument_checklist])
def test_a_checklist_says_what_is_done(read, make):
    assert read("list", make()).text.replace("- ", "") == "☑ Signed\n\n☐ Paid\n"


def test_a_web_page_numbers_its_lists_as_a_browser_does(read):
    page = (
        "<style>.terms{list-style-type:lower-roman}</style>"
        "<ol reversed><li>Bronze<div><li>Silver</div><li>Gold</ol>"
        "<ol class=terms><li>Fee</ol><ol class=terms style='list-style:upper-alpha'><li value=3>Term</ol>"
    )
    assert read("a.html", page).text == "3. Bronze\n\n2. Silver\n\n1. Gold\n\ni. Fee\n\nC. Term\n"
