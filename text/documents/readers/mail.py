"""Reads EML mail: the main headers, the body as a mail program shows it, and each attachment's text."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from email.errors import CloseBoundaryNotFoundDefect
from email.message import Message as Part
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import PurePosixPath

import webencodings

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


def convert(data: bytes, job: Job) -> Document:
    # Each part has its own encoding, unless an editor has saved the whole mail as Unicode.
    whole = decode(data, "eml", is_text=True)
    if whole.encoding is None and not whole.unread:
        data = whole.text.encode()
    return _eml(email.message_from_bytes(data.lstrip()), job)


def _eml(message: Part, job: Job) -> Document:
    writer = Writer()
    headers = {name: _header(message, name, job) for name in _HEADERS}
    write_headers(_header(message, "Subject", job), headers, writer)
    # Attachments come last, so that none of the body falls under an attachment's heading.
    attachments = list(_write_body(message, writer, job))
    for part in attachments:
        kind = part.get_content_type()
        name = header_text(part.get_filename() or "", job) or "unnamed" + (
            mimetypes.guess_extension(kind) or ""
        )
        write_attachment(name, partial(_eml_attachment, part, name, job), writer, job)
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        writer.paragraph(job.not_read("the end of the mail", "it is cut short"))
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
    is_inline = part.get_content_disposition() != "attachment"
    if subtype in ("encrypted", "pkcs7-mime", "x-pkcs7-mime"):
        writer.paragraph(job.not_read("the body", "it is encrypted, or sealed in a signature"))
    elif kind == "multipart" and part.is_multipart():
        for child in _one_form(part) if subtype == "alternative" else _children(part):
            yield from _write_body(child, writer, job)
    elif is_inline and subtype == "html":
        writer.include(html.from_text(_text(part, job)), below=1)
    elif is_inline and (subtype == "plain" or kind == "multipart"):  # A multipart can lack its boundaries.
        writer.paragraph(_text(part, job))
    elif is_inline and kind == "image":
        place = f"the picture {header_text(part.get_filename() or '', job)}".strip()
        writer.paragraph(ocr.picture(_bytes(part), place, job))
    elif subtype not in _SIGNATURES and not (subtype == "css" and "Content-Location" in part):
        yield part


def _one_form(alternatives: Part) -> list[Part]:
    """The richest form of a body, which is the last that has text, and any attachments beside it."""
    forms = _children(alternatives)
    richest = next(filter(_has_text, reversed(forms)), None)
    if richest is None:
        return forms
    others = (form for form in forms if form is not richest)
    return [richest, *(form for form in others if _has_file(form) or _is_invitation(form))]


def _has_file(form: Part) -> bool:
    return any(each.get_filename() for each in form.walk())


def _has_text(form: Part) -> bool:
    """Some senders put an empty page, or one with only a picture, beside the plain text."""
    for each in form.walk():
        if each.get_content_subtype() in ("plain", "html") and each.get_content_disposition() != "attachment":
            body = _bytes(each).decode("latin-1")
            if (html.from_text(body).text if each.get_content_subtype() == "html" else body).strip():
                return True
    return False


def _is_invitation(form: Part) -> bool:
    """The calendar form of an invitation is kept, because the body can lack the time and the place."""
    return form.get_content_type() == "text/calendar"


def _eml_attachment(part: Part, name: str, job: Job) -> Document:
    if part.is_multipart():
        if part.get_content_subtype() not in ("rfc822", "global"):  # A report on delivery.
            return Document("\n".join(map(str, _children(part))), "txt")
        [message] = _children(part)
        if part.get("Content-Transfer-Encoding", "").lower() == "base64":  # Not standard, but it occurs.
            message["Content-Transfer-Encoding"] = "base64"
            message = email.message_from_bytes(_bytes(message))
        return _eml(message, job)
    if part.get_content_maintype() == "text" and part.get_content_charset():
        return read_file(_text(part, job).encode("utf-8-sig"), name, job)
    return read_file(_bytes(part), name, job)


def _children(part: Part) -> list[Part]:
    return [child for child in part.get_payload() if isinstance(child, Part)]


def _bytes(part: Part) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _text(part: Part, job: Job) -> str:
    return job.decode(_bytes(part), "txt", declared=_codec(part.get_content_charset() or ""), is_text=True)


def _codec(charset: str) -> str | None:
    """Python's name for a charset, by the rules of the web. For example, Latin-1 means cp1252."""
    found = webencodings.lookup(charset)
    return found.codec_info.name if found and found.name not in ("replacement", "x-user-defined") else None


def _header(message: Part, name: str, job: Job) -> str:
    values = (value for key, value in message.raw_items() if key.lower() == name.lower())
    return ", ".join(header_text(value, job) for value in values)


def header_text(value: str, job: Job) -> str:
    """A header's text, on one line. It can hold encoded words, or bytes in any encoding."""
    data = value.encode(errors="surrogateescape")
    value = value if data.isascii() else job.decode(data, "txt", is_text=True)
    value = _ENCODED_WORD_CHARSET.sub(lambda charset: _codec(charset[0]) or charset[0], value)
    return " ".join(str(email.policy.default.header_factory("Subject", " ".join(value.split()))).split())


def write_headers(subject: str, headers: dict[str, str], writer: Writer) -> None:
    writer.heading(subject.strip("\0"), 0)
    writer.paragraph(
        "\n".join(f"{name}: {value}" for name, value in headers.items() if value).replace("\0", "")
    )


def read_file(data: bytes, name: str, job: Job) -> Document:
    job.unpack(len(data))
    return readers.convert(data, formats.named_format(PurePosixPath(name).suffix), job)


def write_attachment(name: str, read: Callable[[], Document], writer: Writer, job: Job) -> None:
    """Write an attachment under its name. If it cannot be read, write a mark in its place."""
    name = shortened(name, _NAME_CHARACTERS)
    writer.heading(f"Attachment: {name}", 1)
    try:
        with job.attachment(name):
            document = read()
    except Refused as refusal:
        job.needs_ocr |= formats.INSTALL_OCR in str(refusal)
        writer.paragraph(job.not_read(name, str(refusal).removesuffix(".")))
    except Exception:
        writer.paragraph(job.not_read(name, "it is damaged"))
    else:
        writer.include(document, below=2)
