"""Mail: who wrote to whom and when, the body as a mail program shows it, and each attachment's text."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.errors import CloseBoundaryNotFoundDefect
from email.message import Message as Part
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import PurePosixPath

import webencodings
from olefile import OleFileIO
from oxmsg import Message
from oxmsg.attachment import Attachment
from oxmsg.storage import Storage

from library_of_context.core.truncation import shortened
from library_of_context.text.documents import formats, readers
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.encoding import decode
from library_of_context.text.documents.readers import html, ocr
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.writer import Writer

_HEADERS = ("From", "To", "Cc", "Bcc", "Date")
_SIGNATURES = ("pgp-signature", "pkcs7-signature", "x-pkcs7-signature")
_NAME_CHARACTERS = 150
_ENCODED_WORD_CHARSET = re.compile(r"(?<==\?)[\w-]+(?=\?[bq]\?)", re.I)
# Outlook's numbers for properties.
_RECIPIENT_KIND = 0x0C15
_DELIVERY_TIME = 0x0E06
_DISPLAY_NAME = 0x3001
_SHORT_NAME = 0x3704
_CONTENT_ID = 0x3712


def convert_eml(data: bytes, job: Job) -> Document:
    # Each part has its own encoding, unless an editor has saved the whole mail as Unicode.
    if not (whole := decode(data, "eml", is_text=True)).encoding and not whole.unread:
        data = whole.text.encode()
    return _eml(email.message_from_bytes(data.lstrip()), job)


def _eml(message: Part, job: Job) -> Document:
    writer = Writer()
    headers = {name: _header(message, name, job) for name in _HEADERS}
    _heading(_header(message, "Subject", job), headers, writer)
    # Attachments come last, so that none of the body falls under an attachment's heading.
    attachments = list(_write_body(message, writer, job))
    for part in attachments:
        kind = part.get_content_type()
        name = _words(part.get_filename() or "", job) or "unnamed" + (mimetypes.guess_extension(kind) or "")
        _attach(name, partial(_eml_attachment, part, name, job), writer, job)
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        writer.paragraph(job.gap("the end of the mail", "it is cut short"))
    return replace(writer.document("eml"), date=_sent(headers["Date"]))


def _sent(header: str) -> datetime | None:
    try:
        sent = parsedate_to_datetime(header)
        return sent.replace(tzinfo=sent.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _write_body(part: Part, writer: Writer, job: Job) -> Iterator[Part]:
    """Writes what is shown as the body, and yields the attachments."""
    kind, subtype = part.get_content_maintype(), part.get_content_subtype()
    if subtype in ("encrypted", "pkcs7-mime", "x-pkcs7-mime"):
        writer.paragraph(job.gap("the body", "it is encrypted, or sealed in a signature"))
    elif kind == "multipart" and part.is_multipart():
        children = _children(part)
        shown = [each for each in children if _is_shown(each)][-1:]  # The richest form comes last.
        if subtype == "alternative" and shown:
            others = (each for each in children if each not in shown)
            children = shown + [each for each in others if each.get_filename() or _is_invitation(each)]
        for child in children:
            yield from _write_body(child, writer, job)
    elif part.get_content_disposition() != "attachment" and (
        subtype in ("plain", "html") or kind == "multipart"
    ):
        text = _text(part, job)
        if subtype == "html":
            writer.include(html.from_text(text), below=1)
        else:
            writer.paragraph(text)
    elif kind == "image" and part.get_content_disposition() != "attachment":
        writer.paragraph(
            ocr.picture(_bytes(part), f"the picture {_words(part.get_filename() or '', job)}".strip(), job)
        )
    elif subtype not in _SIGNATURES and not (subtype == "css" and "Content-Location" in part):
        yield part


def _is_shown(form: Part) -> bool:
    return any(
        each.get_content_subtype() in ("plain", "html") and _bytes(each).strip() for each in form.walk()
    )


def _is_invitation(form: Part) -> bool:
    """Only this form of an invitation is sure to give the time and the place."""
    return form.get_content_type() == "text/calendar"


def _eml_attachment(part: Part, name: str, job: Job) -> Document:
    if part.is_multipart():
        if part.get_content_subtype() not in ("rfc822", "global"):  # A report on delivery.
            return Document("\n".join(map(str, _children(part))), "txt")
        [message] = _children(part)
        if part.get("Content-Transfer-Encoding", "").lower() == "base64":  # Not allowed, but it is sent.
            message["Content-Transfer-Encoding"] = "base64"
            message = email.message_from_bytes(_bytes(message))
        return _eml(message, job)
    if part.get_content_maintype() == "text" and part.get_content_charset():
        return _file(_text(part, job).encode("utf-8-sig"), name, job)
    return _file(_bytes(part), name, job)


def _children(part: Part) -> list[Part]:
    return [child for child in part.get_payload() if isinstance(child, Part)]


def _bytes(part: Part) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _text(part: Part, job: Job) -> str:
    declared = _codec(part.get_content_charset() or "")
    decoded = decode(_bytes(part), "txt", declared or job.encoding, is_text=True)
    # Only a guess is reported, since only that can be set.
    return job.adopt(replace(decoded, encoding=None) if declared else decoded)


def _codec(charset: str) -> str | None:
    """Mail names encodings as the web does: text that is called Latin-1 may well hold a euro sign."""
    found = webencodings.lookup(charset)
    return found.codec_info.name if found and found.name not in ("replacement", "x-user-defined") else None


def _header(message: Part, name: str, job: Job) -> str:
    values = (value for key, value in message.raw_items() if key.lower() == name.lower())
    return ", ".join(_words(value, job) for value in values)


def _words(value: str, job: Job) -> str:
    """A header's text, on one line. It can hold encoded words, or bytes in any encoding."""
    data = value.encode(errors="surrogateescape")
    value = value if data.isascii() else job.adopt(decode(data, "txt", job.encoding, is_text=True))
    value = _ENCODED_WORD_CHARSET.sub(lambda charset: _codec(charset[0]) or charset[0], value)
    return " ".join(str(email.policy.default.header_factory("Subject", " ".join(value.split()))).split())


def convert_msg(container: OleFileIO, job: Job) -> Document:
    job.unpack(sum(container.get_size(stream) for stream in container.listdir()))
    return _msg(Storage.from_ole(container), job)


def _msg(storage: Storage, job: Job) -> Document:
    message, writer = Message(storage), Writer()
    headers = {"From": _words(message.sender or "", job)}
    for kind, header in enumerate(("To", "Cc", "Bcc"), 1):
        people = [
            each
            for each in message.recipients
            if (each.properties.int_prop_value(_RECIPIENT_KIND) or 1) & 3 == kind
        ]
        headers[header] = ", ".join(_address(each.name, each.email_address) for each in people)
    sent = message.sent_date or message.properties.date_prop_value(_DELIVERY_TIME)
    _heading(message.subject, headers | {"Date": f"{sent:%Y-%m-%d %H:%M} UTC" if sent else ""}, writer)
    page = ""
    with suppress(ValueError, LookupError):  # Its encoding is often misnamed. The plain body says the same.
        page = message.html_body or ""
    if (body := html.from_text(page)).text:
        writer.include(body, below=1)
    elif message.body is not None:
        writer.paragraph(message.body.replace("\r\n", "\n").replace("\0", ""))
    elif any(stream.name.startswith("__substg1.0_1009") for stream in storage.streams):
        writer.paragraph(job.gap("the body", "it is saved only as compressed RTF"))
    for held in storage.iter_attachment_storages():
        attachment = Attachment(held)
        text = attachment.properties.str_prop_value
        name = (attachment.file_name or text(_SHORT_NAME) or text(_DISPLAY_NAME) or "unnamed").strip("\0")
        if text(_CONTENT_ID) and (attachment.mime_type or "").startswith("image/"):
            writer.paragraph(ocr.picture(attachment.file_bytes or b"", f"the picture {name}", job))
        else:
            _attach(name, partial(_msg_attachment, held, name, job), writer, job)
    return replace(writer.document("msg"), date=sent)


def _address(name: str, address: str) -> str:
    return f"{name} <{address}>" if name and address and name != address else name or address


def _msg_attachment(held: Storage, name: str, job: Job) -> Document:
    for inner in held.storages:
        # A mail within a mail lacks eight unused bytes before its properties, which oxmsg expects.
        streams = [
            replace(each, bytes_=bytes(8) + each.bytes_) if each.name.startswith("__properties") else each
            for each in inner.streams
        ]
        return _msg(replace(inner, streams=tuple(streams)), job)
    if (data := Attachment(held).file_bytes) is None:
        raise Refused("It is only a link to a file.")
    return _file(data, name, job)


def _heading(subject: str, headers: dict[str, str], writer: Writer) -> None:
    writer.heading(subject.strip("\0"), 0)
    writer.paragraph(
        "\n".join(f"{name}: {value}" for name, value in headers.items() if value).replace("\0", "")
    )


def _file(data: bytes, name: str, job: Job) -> Document:
    job.unpack(len(data))
    return readers.convert(data, formats.named_format(PurePosixPath(name).suffix), job)


def _attach(name: str, read: Callable[[], Document], writer: Writer, job: Job) -> None:
    """An attachment that cannot be read costs only itself."""
    name = shortened(name, _NAME_CHARACTERS)
    writer.heading(f"Attachment: {name}", 1)
    try:
        with job.attachment(name):
            document = read()
    except Refused as refusal:
        job.needs_ocr |= formats.INSTALL_OCR in str(refusal)
        writer.paragraph(job.gap(name, str(refusal).removesuffix(".")))
    except Exception:
        writer.paragraph(job.gap(name, "it is damaged"))
    else:
        writer.include(document, below=2)
