"""Mail with its attachments, and notebooks."""

import base64
import json
from datetime import UTC, datetime
from email.message import EmailMessage

import pytest

from library_of_context.text.documents import Refused, cut, limits, readers
from library_of_context.text.documents.readers.job import Job
from support.documents import docx, ole, outlook, paragraph, pdf


def mail(subject, body="See below.", **attachments):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "José <jose@example.com>"
    message["Date"] = "Fri, 01 Mar 2024 12:00:00 +0100"
    message.set_content(body, charset="cp1252", cte="base64")
    for name, content in attachments.items():
        kind = {"maintype": "application", "subtype": "octet-stream"} if isinstance(content, bytes) else {}
        message.add_attachment(content, filename=name.replace("_", "."), **kind)
    return message


def test_a_mail_is_read_with_its_attachments(read):
    inner = mail("Earlier", terms_docx=docx(paragraph("Pay 90.")))
    message = mail("Café", "Tea is £3.", old_eml=inner, locked_pdf=pdf(["x"], locked=True), a_txt="Søren")
    document = read("a.eml", bytes(message))
    sender = "From: José <jose@example.com>\nDate: Fri, 01 Mar 2024 12:00:00 +0100\n\n"
    assert document.text == (
        f"Café\n\n{sender}Tea is £3.\n\n"
        f"Attachment: old.eml\n\nEarlier\n\n{sender}See below.\n\nAttachment: terms.docx\n\nPay 90.\n\n"
        "Attachment: locked.pdf\n\n"
        "[not read: locked.pdf: Protected by a password. Save a copy without one]\n\n"
        "Attachment: a.txt\n\nSøren\n"
    )
    assert document.unread == ["locked.pdf: Protected by a password. Save a copy without one"]
    assert document.date == datetime(2024, 3, 1, 11, tzinfo=UTC)


def test_the_parts_of_an_attachment_name_it(read):
    rows = "ship,tons\n" + "".join(f"ship {n},{n}\n" for n in range(400))
    last = cut(read("a.eml", bytes(mail("Log", ships_csv=rows.encode()))))[-1]
    assert (last.headings, last.table_header) == (("Log", "Attachment: ships.csv"), "ship,tons")


def test_the_body_is_read_once_and_as_it_is_shown(read):
    message = mail("Terms", "Notice: 3090 days")
    message.add_alternative("<p>Notice: <s>30</s>90 days", subtype="html")
    assert read("a.eml", bytes(message)).text.endswith("+0100\n\nNotice: [struck out: 30]90 days\n")


def test_mail_names_its_encodings_as_the_web_does(read):
    content = (
        b"Subject: =?iso-8859-1?Q?=805?=\nContent-Type: text/plain; charset=gb2312\n\n"
        + "BMW 镕".encode("gbk")
    )
    document = read("a.eml", content)
    assert (document.text, document.encoding) == ("€5\n\nBMW 镕\n", None)


def test_an_invitation_keeps_its_time(read):
    message = mail("Review", "Join us.")
    message.add_alternative("DTSTART:20240301T100000Z", subtype="calendar")
    assert read("a.eml", bytes(message)).text.endswith("unnamed.ics\n\nDTSTART:20240301T100000Z\n")


def test_nesting_has_a_limit(read):
    message = mail("Core", "Too deep.")
    for depth in range(limits.ATTACHMENT_DEPTH + 1):
        message = mail(f"Layer {depth}", inner_eml=message)
    document = read("a.eml", bytes(message))
    assert "Layer 0" in document.text
    assert "Too deep." not in document.text
    assert "deeper than the limit of 10" in document.unread[0]


def test_attachments_share_the_limit_on_unpacked_size():
    job, word = Job(None, lambda: None), docx(paragraph("Pay 90. " * 50_000))
    job.unpack(limits.UNPACKED_BYTES - 600_000)
    document = job.finish(readers.convert(bytes(mail("Two", a_docx=word, b_docx=word)), "eml", job))
    assert document.text.count("Pay 90.") == 50_000
    [gap] = document.unread
    assert gap.startswith("b.docx: Too large: unpacked")


def test_a_mail_that_was_cut_short_says_so(read):
    document = read("a.eml", bytes(mail("Log", a_txt="All is well.\n" * 50))[:-200])
    assert document.unread == ["the end of the mail: it is cut short"]


def test_an_encrypted_mail_says_so(read):
    document = read("a.eml", "Subject: Pay\nContent-Type: application/pkcs7-mime\n\nMIAGCSqG")
    assert document.unread == ["the body: it is encrypted, or sealed in a signature"]


def test_an_outlook_message_is_read_with_its_attachments(read):
    inner = outlook({0x0037: "Earlier", 0x1000: "Dock 4."}, header_bytes=24)
    storages = {
        "__recip_version1.0_#00000000": outlook(
            {0x3001: "Ada", 0x39FE: "ada@example.com", 0x0C15: 2}, header_bytes=8
        ),
        "__attach_version1.0_#00000000": outlook(
            {0x3707: "a.docx", 0x3701: docx(paragraph("Pay 90."))}, header_bytes=8
        ),
        "__attach_version1.0_#00000001": outlook(
            {0x3001: "Earlier"}, header_bytes=8, **{"__substg1.0_3701000D": inner}
        ),
    }
    document = read("a.msg", ole(outlook({0x0037: "Café", 0x1000: "Tea is\r\n£3."}, **storages)))
    assert document.text == (
        "Café\n\nCc: Ada <ada@example.com>\n\nTea is\n£3.\n\n"
        "Attachment: a.docx\n\nPay 90.\n\nAttachment: Earlier\n\nEarlier\n\nDock 4.\n"
    )


def test_a_notebook_keeps_its_cells_and_the_text_of_their_outputs(read):
    outputs = [
        {"output_type": "stream", "text": ["10%\r", "100%\n"]},
        {"data": {"text/plain": "<Table>", "text/html": ["<table><tr><th>a<th>b<tr><td>1<td>2"]}},
        {"data": {"image/png": base64.b64encode(b"\x89PNG").decode(), "text/plain": "<Figure>"}},
        {"data": {"application/json": {"depth": 4}, "text/plain": "<JSON object>"}},
        {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m: 'x'"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Tides\n", "![](data:image/png;base64,AAAA)"]},
        {"cell_type": "code", "source": "# Load\nrun()", "outputs": outputs},
    ]
    document = read("a.ipynb", json.dumps({"cells": cells}))
    assert document.text == (
        "# Tides\n![](picture)\n\n```\n# Load\nrun()\n```\n\n[output]\n100%\n\n"
        "[output]\n| a | b |\n| 1 | 2 |\n\n[output]\n[picture]\n\n"
        '[output]\n{"depth": 4}\n\n'
        "[output]\nKeyError: 'x'\n"
    )
    assert [heading.title for heading in document.outline.headings] == ["Tides"]
    with pytest.raises(Refused, match="No text"):
        read("a.ipynb", '{"cells": []}')


def test_the_plain_body_is_read_if_the_page_beside_it_has_no_words(read):
    message = mail("Invoice", "Pay 90 by Friday.")
    message.add_alternative("<html><body><img src='cid:a'></body></html>", subtype="html")
    message.get_payload()[1].add_attachment("Net 75.", filename="bill.txt")
    assert read("a.eml", bytes(message)).text.endswith(
        "Pay 90 by Friday.\n\nAttachment: bill.txt\n\nNet 75.\n"
    )
