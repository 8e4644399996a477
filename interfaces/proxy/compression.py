"""Unpacks a request's body, and stops at the limit on a body's size."""

import gzip
import io
import zlib

import zstandard

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.json_text import BodyTooLarge
from library_of_context.core.validation import shown


def decompressed(data: bytearray, encoding: str) -> bytes | bytearray:
    most = limits.BODY_BYTES + 1
    try:
        match encoding.strip().lower():
            case "identity" | "":
                return data
            case "gzip":
                plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
            case "deflate":
                plain = zlib.decompressobj().decompress(data, most)
            case "zstd":
                plain = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(most)
            case _:
                raise InvalidInput(f"Content-Encoding is {shown(encoding)}; use gzip, deflate, zstd or none.")
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise InvalidInput(
            f"The body is cut short or not valid {encoding}; check Content-Encoding."
        ) from error
    if len(plain) == most:
        del plain  # The error's traceback would keep it until the next collection.
        raise BodyTooLarge
    return plain
