"""The readers, one for each family of formats. They run in the converter's process and load on first use."""

import io
from typing import assert_never

from library_of_context.text.documents import formats, limits
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.readers.job import Job


def convert(data: bytes, named: str, job: Job) -> Document:
    """Read a file or an attachment. Every failure is raised as `Refused`."""
    reader = formats.reader_for(data[: formats.HEAD_BYTES], named, len(data))
    if reader is None:
        return Document(job.decode(data, named), named)
    try:
        return _convert(data, reader, job)
    except Refused:
        raise
    except MemoryError:
        most = limits.MEMORY_BYTES // limits.MB
        raise Refused(f"Converting it passed the memory limit of {most:,} MB.") from None
    except ImportError as error:
        raise Refused(f"No converter: {error.name} cannot be imported. Check the installation.") from error
    except BaseException as error:  # Each parser fails in its own way, and a panic in Rust is no Exception.
        raise formats.damaged(named if reader in ("zip", "ole", "image") else reader) from error


def _convert(data: bytes, reader: formats.Reader, job: Job) -> Document:
    match reader:
        case "zip":
            return _from_zip(data, job)
        case "ole":
            return _from_ole(data, job)
        case "pdf":
            from library_of_context.text.documents.readers import pdf

            return pdf.convert(data, job)
        case "rtf":
            from library_of_context.text.documents.readers import rtf

            return rtf.convert(data, job)
        case "html":
            from library_of_context.text.documents.readers import html

            return html.convert(data, job)
        case "eml":
            from library_of_context.text.documents.readers import mail

            return mail.convert(data, job)
        case "ipynb":
            from library_of_context.text.documents.readers import notebook

            return notebook.convert(data, job)
        case "image":
            from library_of_context.text.documents.readers import ocr

            return ocr.convert(data, job)
        case _:
            assert_never(reader)


def _from_zip(data: bytes, job: Job) -> Document:
    from library_of_context.text.documents.readers import docx, epub, opendocument, pptx, xlsx
    from library_of_context.text.documents.readers.package import Package

    package = Package(data, job)
    match package.format:
        case "docx":
            return docx.convert(package, job)
        case "pptx":
            return pptx.convert(package, job)
        case "xlsx":
            return xlsx.convert(package, job)
        case "odt" | "ods" | "odp":
            return opendocument.convert(package, job)
        case "epub":
            return epub.convert(package, job)
    raise formats.no_converter("this kind of archive")


def _from_ole(data: bytes, job: Job) -> Document:
    from olefile import OleFileIO

    from library_of_context.text.documents.readers import doc, msg, office, xls

    with OleFileIO(io.BytesIO(data)) as container:
        holds = container.exists
        if holds("EncryptedPackage"):  # Office wraps an encrypted archive in its older container.
            raise formats.locked()
        if holds("WordDocument"):
            return doc.convert(data, job)
        if holds("Workbook") or holds("Book"):
            return xls.convert(data)
        if holds("PowerPoint Document"):
            mark = job.not_read("struck, raised and symbol text", "PPT reads as plain text. Save it as PPTX")
            return office.convert(data, "ppt", job, office.Extras(headers=[mark]))
        if holds("__properties_version1.0"):
            return msg.convert(container, job)
    raise formats.no_converter("this kind of Office file")
