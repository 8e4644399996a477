"""Reads Outlook's MSG files through python-oxmsg, and writes them as `mail` writes EML."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from olefile import OleFileIO
from oxmsg import Message
from oxmsg.attachment import Attachment
from oxmsg.storage import Storage

from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.readers import html, mail, ocr
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.writer import Writer

# Outlook's numbers for properties.
_RECIPIENT_KIND = 0x0C15
_DELIVERY_TIME = 0x0E06
_DISPLAY_NAME = 0x3001
_SHORT_NAME = 0x3704
_CONTENT_ID = 0x3712


def convert(container: OleFileIO, job: Job) -> Document:
    job.unpack(sum(container.get_size(stream) for stream in container.listdir()))
    return _message(Storage.from_ole(container), job)


def _message(storage: Storage, job: Job) -> Document:
    message, writer = Message(storage), Writer()
    headers = {"From": mail.header_text(message.sender or "", job)}
    headers |= {header: _recipients(message, kind) for kind, header in enumerate(("To", "Cc", "Bcc"), 1)}
    sent = message.sent_date or message.properties.date_prop_value(_DELIVERY_TIME)
    mail.write_headers(
        message.subject, headers | {"Date": f"{sent:%Y-%m-%d %H:%M} UTC" if sent else ""}, writer
    )
    page = ""
    with suppress(ValueError, LookupError):  # Its encoding is often misnamed. The plain body says the same.
        page = message.html_body or ""
    if (body := html.from_text(page)).text:
        writer.include(body, below=1)
    elif message.body is not None:
        writer.paragraph(message.body.replace("\r\n", "\n").replace("\0", ""))
    elif any(stream.name.startswith("__substg1.0_1009") for stream in storage.streams):
        writer.paragraph(job.not_read("the body", "it is saved only as compressed RTF"))
    for held in storage.iter_attachment_storages():
        attachment = Attachment(held)
        text = attachment.properties.str_prop_value
        name = (attachment.file_name or text(_SHORT_NAME) or text(_DISPLAY_NAME) or "unnamed").strip("\0")
        if text(_CONTENT_ID) and (attachment.mime_type or "").startswith("image/"):
            writer.paragraph(ocr.picture(attachment.file_bytes or b"", f"the picture {name}", job))
        else:
            mail.write_attachment(name, partial(_attachment, held, name, job), writer, job)
    return replace(writer.document("msg"), date=sent)


def _recipients(message: Message, kind: int) -> str:
    return ", ".join(
        _address(each.name, each.email_address)
        for each in message.recipients
        if (each.properties.int_prop_value(_RECIPIENT_KIND) or 1) & 3 == kind  # The higher bits are flags.
    )


def _address(name: str, address: str) -> str:
    return f"{name} <{address}>" if name and address and name != address else name or address


def _attachment(held: Storage, name: str, job: Job) -> Document:
    for inner in held.storages:
        # A mail within a mail lacks eight unused bytes before its properties, which oxmsg expects.
        streams = [
            replace(each, bytes_=bytes(8) + each.bytes_) if each.name.startswith("__properties") else each
            for each in inner.streams
        ]
        return _message(replace(inner, streams=tuple(streams)), job)
    if (data := Attachment(held).file_bytes) is None:
        raise Refused("It is only a link to a file.")
    return mail.read_file(data, name, job)
