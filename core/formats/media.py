"""What images, sounds and files cost, by the providers' published rules, erring high.

Only data that is in the message can be measured. What a URL or a file id names gets a flat allowance.
"""

import base64
import io
import math
import re

IMAGE_ALLOWANCE = 1_600
FULL_SIZE_IMAGE_ALLOWANCE = 4_096
LOW_DETAIL_IMAGE = 85
PAGE_TOKENS = 3_000
"""A page's text and its picture."""
FILE_ALLOWANCE = PAGE_TOKENS
AUDIO_TOKENS_PER_SECOND = 10
VIDEO_TOKENS_PER_SECOND = 300

_IMAGE_HEADER_BYTES = 256 * 1024  # A JPEG's size can come after its thumbnail and colour profile.
_THINNEST_AUDIO_BYTES_PER_SECOND = 4_000
_THINNEST_VIDEO_BYTES_PER_SECOND = 32_000
_THINNEST_PAGE_BYTES = 10_000
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")


def openai_image_tokens(source: object, detail: object) -> int:
    """The higher of the two prices that OpenAI's models use: by 512-pixel tiles, or by 32-pixel patches.

    Newer models read an image at its full size unless ``detail`` is low or high.
    """
    if detail == "low":
        return LOW_DETAIL_IMAGE
    if not (size := _image_size(source)):
        return IMAGE_ALLOWANCE if detail == "high" else FULL_SIZE_IMAGE_ALLOWANCE
    patches = math.prod(math.ceil(side / 32) for side in size)
    scale = min(1, 2048 / max(size), 768 / min(size))
    tiles = math.prod(math.ceil(side * scale / 512) for side in size)
    return max(85 + 170 * tiles, min(patches, 1_536 if detail == "high" else 10_000))


def anthropic_image_tokens(data: object) -> int:
    size = _image_size(data)
    return min(math.ceil(math.prod(size) / 750), 4_800) + 4 if size else IMAGE_ALLOWANCE


def audio_tokens(source: object) -> int:
    if not (data := _decode(source)):
        return FILE_ALLOWANCE
    stated_rate = int.from_bytes(data[28:32], "little") if data[8:16] == b"WAVEfmt " else 0
    seconds = len(data) / (stated_rate or _THINNEST_AUDIO_BYTES_PER_SECOND)
    return math.ceil(seconds * AUDIO_TOKENS_PER_SECOND)


def video_tokens(source: object) -> int:
    seconds = math.ceil(len(_decode(source)) / _THINNEST_VIDEO_BYTES_PER_SECOND)
    return seconds * VIDEO_TOKENS_PER_SECOND or FILE_ALLOWANCE


def file_tokens(source: object) -> int:
    if not (data := _decode(source)):
        return FILE_ALLOWANCE
    if not data.startswith(b"%PDF"):
        return math.ceil(len(data) / 2)
    # Pages inside compressed object streams cannot be seen, and are judged by the file's size.
    return PAGE_TOKENS * (len(_PDF_PAGE.findall(data)) or math.ceil(len(data) / _THINNEST_PAGE_BYTES))


def _image_size(source: object) -> tuple[int, int] | None:
    import imagesize

    try:
        width, height = imagesize.get(io.BytesIO(_decode(source, _IMAGE_HEADER_BYTES)))
    except Exception:  # A damaged header fails in whichever way its parser does.
        return None
    return (int(width), int(height)) if width >= 1 and height >= 1 else None


def _decode(source: object, most_bytes: int | None = None) -> bytes:
    """The bytes of a data URL or of bare base64. Empty for anything else."""
    if not isinstance(source, str) or source.startswith(("http:", "https:")):
        return b""
    start = source.find(",", 0, 200) + 1
    end = start + most_bytes // 3 * 4 if most_bytes else None
    try:
        return base64.b64decode(source[start:end] + "==")
    except ValueError:
        return b""
