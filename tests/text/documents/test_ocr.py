"""Scans, read by the `ocr` extra. The other tests run without it, so `make ocr` puts it in a folder apart."""

import io
import sys

import pypdfium2
import pytest

from library_of_context.text.documents import conversion_details
from support.commands import ROOT
from support.documents import scanned_pdf
from support.processes import lacking

INSTALLED = ROOT / "build/ocr"


@pytest.fixture(scope="module", autouse=True)
def _ocr():
    if not (INSTALLED / "rapidocr").exists():
        lacking("These tests need OCR: `make ocr`.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(INSTALLED)])
        yield


@pytest.fixture(scope="module")
def image():
    page = pypdfium2.PdfDocument(scanned_pdf("The rent is 950 euros."))[0]
    return page.render(grayscale=True).to_pil()


def test_a_scanned_page_is_read_and_marked(read, converter, image):
    document = read("a.pdf", scanned_pdf("The lease follows.", (*image.size, image.tobytes())))
    assert document.text == "The lease follows.\n\n[OCR] The rent is 950 euros.\n"
    assert not document.unread
    assert converter.is_current(details := conversion_details(document))
    assert not converter.is_current(details | {"needs_ocr": True})


def test_a_picture_is_read(read, image):
    image.save(saved := io.BytesIO(), "png")
    document = read("a.png", saved.getvalue())
    assert (document.text, document.format) == ("[OCR] The rent is 950 euros.\n", "png")
