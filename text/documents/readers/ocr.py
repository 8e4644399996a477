"""Reads scans with RapidOCR, on this machine, if it is installed. Otherwise it marks them as unread."""

import io
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import imagesize

from library_of_context.text.documents import formats, limits
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.writer import Writer

LONGEST_SIDE_PIXELS = 2000
IMAGE, UNNAMED_LETTERS = "an image", "its fonts do not name their letters"

_MARK = "[OCR] "
_MARKED_CHARACTERS = 600  # The mark is repeated, so that every part of a page has one.
_LEAST_CONFIDENCE = 0.6
_LEAST_PIXELS = 200_000  # A smaller picture is taken for a logo or an icon.


def convert(data: bytes, job: Job) -> Document:
    """Read an image file. A TIFF can have several pages."""
    from PIL import Image, ImageSequence

    image, writer = Image.open(io.BytesIO(data)), Writer()
    if image.width * image.height >= _LEAST_PIXELS / 10:
        pages = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        for number, page in enumerate(pages, 1):
            writer.page()
            writer.paragraph(scan(page.copy, f"page {number}", job))
    if not writer.text():
        raise Refused("No text: OCR found none in this picture.")
    return writer.document(str(image.format).lower())


def picture(data: bytes, place: str, job: Job) -> str:
    """The text of a picture within a document, or a mark. Empty if it is small or holds no text."""

    def opened() -> Any:
        from PIL import Image

        return Image.open(io.BytesIO(data))

    try:
        width, height = imagesize.get(io.BytesIO(data))
        return scan(opened, place, job) if width * height >= _LEAST_PIXELS else ""
    except (OSError, ValueError):
        return job.not_read(place, "its format cannot be read")


def scan(draw: Callable[[], Any], place: str, job: Job, *, known: str = "", kind: str = IMAGE) -> str:
    """The text of the Pillow image that `draw` returns, without the lines that are in `known` already."""
    if not formats.has_ocr():
        job.needs_ocr = True
        return job.not_read(place, f"{kind}, and OCR is not installed")
    if job.scans == limits.SCANS:
        return job.not_read(place, f"past the limit of {limits.SCANS:,} scans in a file")
    job.scans += 1
    job.more_time()
    known, paragraphs = "".join(known.split()), [""]
    for line in _lines(_engine()(_upright_on_white(draw())), place, job):
        if "".join(line.split()) not in known:
            if len(paragraphs[-1]) > _MARKED_CHARACTERS:
                paragraphs.append("")
            paragraphs[-1] += f"{line}\n"
    return "\n".join(_MARK + paragraph for paragraph in paragraphs if paragraph).rstrip()


def _upright_on_white(image: Any) -> Any:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    image.thumbnail((2 * LONGEST_SIDE_PIXELS, 2 * LONGEST_SIDE_PIXELS))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _lines(result: Any, place: str, job: Job) -> Iterator[str]:
    """Boxes that lie side by side make one line, so that a label stays with its value."""
    if not result.txts:
        return
    line: list[tuple[float, str]] = []
    bottom = 0.0
    for box, text, confidence in zip(result.boxes, result.txts, result.scores, strict=True):
        if line and box[:, 1].mean() > bottom:
            yield " ".join(words for _, words in sorted(line))
            line = []
        if not line:
            bottom = box[:, 1].max()
        if confidence < _LEAST_CONFIDENCE:
            job.not_read(place, "some words are illegible")
        line.append((box[:, 0].min(), text if confidence >= _LEAST_CONFIDENCE else "[illegible]"))
    if line:
        yield " ".join(words for _, words in sorted(line))


@cache
def _engine() -> Any:
    import rapidocr

    # Its models come in its package. Given their paths, it downloads nothing.
    models = Path(rapidocr.__file__).parent / "models"
    paths = {
        f"{step}.model_path": max(map(str, models.glob(f"*_{step.lower()}_*.onnx")))
        for step in ("Det", "Cls", "Rec")
    }
    settings = {
        "Global.text_score": 0.0,
        "Global.log_level": "critical",
        "EngineConfig.onnxruntime.intra_op_num_threads": min(os.cpu_count() or 1, 4),
    }
    return rapidocr.RapidOCR(params=paths | settings)
