"""The limits on converting one file. Each is well above what ordinary files need."""

from library_of_context.text.documents.document import Refused

MB = 1024 * 1024

FILE_BYTES = 256 * MB
TEXT_BYTES = 64 * MB
UNPACKED_BYTES = 512 * MB
PAGES = 10_000
SCANS = 1_000
ATTACHMENT_DEPTH = 10
SECONDS = 120.0
MEMORY_BYTES = 4096 * MB


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise Refused(
            f"Too large: {what} is {-(-size // MB):,} MB, and the size limit is {limit // MB:,} MB. Split it."
        )
