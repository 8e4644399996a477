"""Turns bytes into text, in the encoding that chardet names."""

from library_of_context.text.documents.document import Document, Refused


def decode(data: bytes, format: str, encoding: str | None = None, *, is_text: bool = False) -> Document:
    """Read bytes as text, with a line feed at the end of each line.

    `encoding` applies to data that is not Unicode. Binary data is refused, unless the caller says `is_text`.
    """
    detected = _detect(data, format)
    is_unicode = detected is not None and detected.startswith(("ascii", "utf"))
    reported = None if is_unicode else encoding or detected
    name = reported or detected or "utf-8"
    text = data.decode(name, "replace")
    is_damaged = text != data.decode(name, "ignore")

    # chardet also finds no encoding in some text, such as a coloured log or a list that starts with BMW.
    is_binary = is_damaged or ("\0" in text and encoding != "utf-8")
    if detected is None and is_binary and not is_text:
        raise Refused("No converter: it looks like a binary file. If it is text, set its encoding.")
    return Document(
        text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"),
        format,
        encoding=reported,
        unread=[f"some characters: they are not valid {name}, and are shown as \ufffd"] if is_damaged else (),
    )


def _detect(data: bytes, format: str) -> str | None:
    from chardet import EncodingEra, detect  # Slow to load.

    # With every era allowed, a Windows file is often taken for MacRoman. Markup can declare an ISO encoding.
    era = EncodingEra.MODERN_WEB | (EncodingEra.LEGACY_ISO if format in ("html", "xml") else 0)
    return detect(
        data,
        encoding_era=era,
        max_bytes=len(data) or 1,
        exclude_encodings=["iso8859-1"],  # Text that is called Latin-1 is really cp1252.
        compat_names=False,
    )["encoding"]
