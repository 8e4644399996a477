"""Lists the cells of an Excel 97-2003 workbook with their formats and looks, through xlrd."""

import io
from itertools import pairwise

import xlrd

from library_of_context.text.documents import formats
from library_of_context.text.documents.document import Document
from library_of_context.text.documents.marks import Look
from library_of_context.text.documents.readers import sheets
from library_of_context.text.documents.readers.sheets import Number, Sheet
from library_of_context.text.documents.writer import Writer


def convert(data: bytes) -> Document:
    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise formats.locked() from None
        raise
    looks = [
        Look(bool(font.struck_out), font.escapement == 1, font.escapement == 2, font.name)
        for font in book.font_list
    ]
    writer = Writer()
    for source in book.sheets():
        sheet = Sheet(
            source.name,
            bool(source.visibility),
            hidden_rows={row for row, shape in source.rowinfo_map.items() if shape.hidden},
            hidden_columns={column for column, shape in source.colinfo_map.items() if shape.hidden},
            merged=[
                (range(top, bottom), left) for top, bottom, left, _ in source.merged_cells if top < bottom
            ],
            notes=[
                f"[comment on {xlrd.cellname(*at)}] {note.text}" for at, note in source.cell_note_map.items()
            ],
        )
        for row in range(source.nrows):
            cells = {column: _cell(source, row, column, looks) for column in range(source.row_len(row))}
            if filled := {column: cell for column, cell in cells.items() if cell}:
                sheet.rows[row] = filled
        sheets.write(sheet, writer, from_1904=bool(book.datemode))
    return writer.document("xls")


def _cell(source: xlrd.sheet.Sheet, row: int, column: int, looks: list[Look]) -> str | Number:
    def look(font: int) -> Look:
        return looks[font] if font < len(looks) else Look()

    kind, value = source.cell_type(row, column), source.cell_value(row, column)
    if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
        return ""
    style = source.book.xf_list[source.cell_xf_index(row, column)]
    if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        code = source.book.format_map[style.format_key].format_str
        format = sheets.number_format(style.format_key, code)
        return Number(repr(value).removesuffix(".0"), format, look(style.font_index).struck)
    if kind == xlrd.XL_CELL_BOOLEAN:
        value = "TRUE" if value else "FALSE"
    elif kind == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code.get(value, "#ERROR")
    runs = [(0, style.font_index), *source.rich_text_runlist_map.get((row, column), ()), (len(value), 0)]
    return "".join(look(font).apply(value[start:end]) for (start, font), (end, _) in pairwise(runs)).strip()
