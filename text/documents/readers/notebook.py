"""Jupyter notebooks: each cell's source, and the text of its outputs."""

import base64
import json
import re
from typing import Any

from library_of_context.text.documents.document import Document
from library_of_context.text.documents.readers import html, ocr
from library_of_context.text.documents.readers.job import Job
from library_of_context.text.documents.writer import Writer

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_REDRAWN = re.compile(r"^[^\n]*\r(?=[^\n])", re.M)  # The earlier states of a progress bar.
_INLINE_DATA = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")


def convert(data: bytes, job: Job) -> Document:
    notebook, writer = json.loads(job.decode(data, "ipynb"), strict=False), Writer()
    sheets = notebook.get("worksheets") or [notebook]  # Version 3 has worksheets, and other names below.
    for number, cell in enumerate((cell for sheet in sheets for cell in sheet["cells"]), 1):
        source = _joined(cell.get("source") or cell.get("input"))
        if cell["cell_type"] == "markdown":
            writer.include(Document(_INLINE_DATA.sub("picture", source), "markdown"))
        elif cell["cell_type"] == "heading":
            writer.heading(source, cell.get("level", 1))
        elif source.strip():
            writer.listing(f"```\n{source.rstrip()}\n```")
        for output in cell.get("outputs", ()):
            if text := _output(output, f"the picture of cell {number}", job).strip("\n"):
                writer.listing(f"[output]\n{text}")
    return writer.document("ipynb")


def _output(output: dict[str, Any], place: str, job: Job) -> str:
    shown = output.get("data", {})
    if "traceback" in output:
        return _COLOUR.sub(
            "", "\n".join(output["traceback"]) or f"{output.get('ename')}: {output.get('evalue')}"
        )
    if picture := shown.get("image/png") or shown.get("image/jpeg"):
        return ocr.picture(base64.b64decode(_joined(picture)), place, job) or "[picture]"
    if "application/json" in shown:
        return json.dumps(shown["application/json"], ensure_ascii=False)
    if page := html.from_text(_joined(shown.get("text/html"))).text:
        return page
    text = (
        shown.get("text/markdown") or shown.get("text/latex") or shown.get("text/plain") or output.get("text")
    )
    return _COLOUR.sub("", _REDRAWN.sub("", _joined(text))).replace("\r", "")


def _joined(lines: str | list[str] | None) -> str:
    return "".join(lines or "").replace("\r\n", "\n")
