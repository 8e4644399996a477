"""Turns bytes into text. chardet names the encoding."""

from library_of_context.text.documents.document import Document, Refused


def decode(data: bytes, format: str, encoding: str | None = None, *, is_text: bool = False) -> Document:
    """`encoding` takes the place of any guess that is not Unicode. Every line ending becomes a line feed.

    Binary data is refused, unless the caller knows that it `is_text`.
    """
    import chardet  # Slow to load.

    era = chardet.EncodingEra.MODERN_WEB  # Else a Windows file is often taken for MacRoman.
    guess = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        # chardet follows a declared encoding only if it is of the era. Declared Latin-1 is really cp1252.
        encoding_era=era | chardet.EncodingEra.LEGACY_ISO if format in ("html", "xml") else era,
        exclude_encodings=["iso8859-1"],
        compat_names=False,
    )["encoding"]
    is_unicode = guess.startswith(("ascii", "utf")) if guess else not (is_text and encoding)
    name = (guess if is_unicode else encoding or guess) or "utf-8"
    text = data.decode(name, "replace")
    is_damaged = "\ufffd" in text and "\ufffd" not in data.decode(name, "ignore")
    if guess is None and not is_text and (is_damaged or ("\0" in text and encoding != "utf-8")):
        raise Refused("No converter: it looks like a binary file. If it is text, set its encoding to utf-8.")
    return Document(
        text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"),
        format,
        encoding=None if is_unicode else name,
        unread=[f"some characters: they are not valid {name}, and are shown as \ufffd"] if is_damaged else (),
    )
