"""Converts a file to text without changing its words, and splits the text into parts that join back to it."""

from library_of_context.text.documents.converter import Converter, conversion_details
from library_of_context.text.documents.document import Document, Refused
from library_of_context.text.documents.parts import Part, cut

__all__ = ["Converter", "Document", "Part", "Refused", "conversion_details", "cut"]
