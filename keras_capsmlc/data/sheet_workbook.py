"""Writes a table as a workbook for a person to work in."""

import datetime
import decimal
import math
import re
from itertools import chain, islice
from typing import Any, BinaryIO

from keras_capsmlc.data.fields import WrittenFloat
from keras_capsmlc.data.original import Formatted
from keras_capsmlc.data.sheet import Sheet
from keras_capsmlc.data.sheet_table import Table
from keras_capsmlc.data.sheet_values import as_text
from keras_capsmlc.data.usual_names import PREDICTED
from keras_capsmlc.errors import InputError

# Excel's own limits.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_MEASURED_ROWS, _WIDEST = 200, 50
# XML cannot hold these, so a workbook spells them `_x000B_`, and must escape that spelling too.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_OWN_FILL, _ADDED_FILL, _CORRECTED_FILL = "E7E6E6", "DDEBF7", "FFE699"


def write_workbook(stream: BinaryIO, table: Table, sheet: Sheet) -> None:
    """Writes one sheet, with a frozen header and a filter. The rows wait in a temporary file."""
    import openpyxl  # Imported on use, because it takes longer than most writes.
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("Texts")
    centred = Alignment(horizontal="center")

    def cell(value: Any, number: int, name: str) -> Any:
        value, number_format = _stored(value)
        if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
            raise _too_large(
                f"{table.name}, row {number}", "characters in a cell", _MOST_CHARACTERS
            )
        made = WriteOnlyCell(page, value)
        if isinstance(value, str):
            made.data_type = "s"  # Otherwise `=1+1` would be a formula, and `#N/A` an error.
        if name == PREDICTED:
            made.number_format = "@"  # So that a label typed as `007` or `1.10` stays so.
        elif isinstance(value, float) and name in table.added:
            made.number_format, made.alignment = "0.00", centred
        elif number_format:
            made.number_format = number_format
        return made

    if len(table.header) > _MOST_COLUMNS:
        raise _too_large(table.name, "columns", _MOST_COLUMNS)
    rows = table.spread()
    head = list(islice(rows, _MEASURED_ROWS))
    titles = [cell(title, 1, "") for title in table.titles]
    for place, (name, title) in enumerate(zip(table.header, titles, strict=True)):
        colour = _ADDED_FILL if name in table.added else _OWN_FILL
        title.fill = PatternFill("solid", _CORRECTED_FILL if name == PREDICTED else colour)
        title.font = Font(name="Calibri", size=11, bold=True)
        width = max([len(name) + 3, *(len(as_text(row[place])) for row in head)])
        page.column_dimensions[get_column_letter(place + 1)].width = min(width + 2, _WIDEST)
    page.freeze_panes = "A2"
    page.append(titles)
    number = 1
    try:
        for number, row in enumerate(chain(head, rows), 2):
            if number > _MOST_ROWS:
                raise _too_large(table.name, "rows", _MOST_ROWS)
            page.append([cell(v, number, name) for v, name in zip(row, table.header, strict=True)])
        page.auto_filter.ref = f"A1:{get_column_letter(len(titles))}{number}"
    finally:
        page.close()
    book.save(stream)


def _stored(value: Any) -> tuple[Any, str | None]:
    """Returns a value that Excel holds exactly, and its number format if it came with one."""
    if isinstance(value, Formatted):
        return value.value, value.number_format
    if isinstance(value, WrittenFloat):
        value = float(value)
    if isinstance(value, datetime.date | datetime.time):
        is_exact = getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    elif isinstance(value, int | decimal.Decimal):
        is_exact = len(re.findall(r"\d", str(value))) <= _MOST_DIGITS
    else:
        is_exact = isinstance(value, float) and math.isfinite(value)
    if is_exact:
        return value, None
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value)) or None, None


def _too_large(where: str, what: str, limit: int) -> InputError:
    return InputError(
        f"{where}: a workbook holds at most {limit:,} {what}. Write .csv, .jsonl or .parquet."
    )
