"""Excel workbooks."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.own_columns import is_our_output
from keras_capsmlc.data.columns.usual_names import column_letters
from keras_capsmlc.data.formats import grid
from keras_capsmlc.data.input_file import Content, reading
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.record import UNCOMPUTED, Shown
from keras_capsmlc.errors import InputError

_PADDED_NUMBER = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
# A formula whose value is an empty string has the type `str`.
_NO_VALUE = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*>\s*<f\b[^<]*(?:</f>)?\s*(?:<v ?/>|<v></v>)?\s*</c>'
)


def sheet_grid(
    content: Content, wanted: str | None, score_of: grid.Score, must_exist: bool = True
) -> tuple[str, Iterator[grid.GridRow]]:
    """Returns the title and the rows of the `wanted` sheet, or of the one with the best header."""
    import openpyxl  # Imported on use, because it takes longer than most reads.

    name = content.name
    with reading(name), warnings.catch_warnings(action="ignore"):  # They concern only styles.
        if b"purl.oclc.org/ooxml" in zipfile.ZipFile(content.stream).read("xl/workbook.xml"):
            raise InputError(f"{name}: Strict Open XML is not read. Save it as a usual .xlsx.")
        book = openpyxl.load_workbook(content.stream, read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted in sheets:
        return str(wanted), _rows(sheets[wanted], name)
    if wanted and must_exist:
        raise InputError(
            f"{name}: no sheet called {wanted!r}. The sheets are {listed(sheets)}. Check --sheet."
        )
    ranks = {}
    for title, sheet in sheets.items():
        head = grid.trimmed(islice(_rows(sheet, name), grid.HEADER_SEARCH_ROWS))
        if any(cells for _, cells in head):
            index, score = grid.find_header(head, score_of)
            is_visible = sheet.sheet_state == "visible"
            ranks[title] = is_our_output(head[index][1]), min(score, 2), is_visible
    best = [title for title, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise InputError(
            f"{name}: the sheets {listed(best, 30)} could each hold the table. Choose with --sheet."
        )
    title = next(iter(best or sheets), "")
    return title, _rows(sheets[title], name) if title else iter(())


def _rows(sheet: Any, name: str) -> Iterator[grid.GridRow]:
    with reading(name):
        sheet.reset_dimensions()  # Some programs record too small a size, which would drop rows.
        with sheet._get_source() as xml:  # openpyxl gives such a formula as an empty cell.
            uncomputed = {where.decode() for where in _NO_VALUE.findall(xml.read())}
        for number, row in enumerate(sheet.iter_rows(), 1):
            limits.BLANKS.check(number, name)
            cells = [_as_shown(cell) for cell in row]
            for place in range(len(cells)) if uncomputed else ():
                if f"{column_letters(place)}{number}" in uncomputed:
                    cells[place] = UNCOMPUTED
            if any(cells) or number <= grid.HEADER_SEARCH_ROWS:
                yield number, cells if any(cells) else []


def _as_shown(cell: Any) -> str:
    """Returns what Excel shows: `007` and `1.10` may be numbers with a format."""
    if (value := cell.value) is None:
        return grid.BLANK
    if isinstance(value, str):
        units = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
        return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    shown, padded = str(value), _PADDED_NUMBER.fullmatch(cell.number_format or "")
    if isinstance(value, bool):
        shown = shown.upper()
    elif isinstance(value, datetime.datetime):
        shown = shown.removesuffix(" 00:00:00")
    elif isinstance(value, int | float) and padded:
        shown = f"{value:0{len(padded[0])}.{len(padded[2] or '')}f}"
    elif isinstance(value, float):
        shown = shown.removesuffix(".0")
    return Shown(shown, value, cell.number_format or "General")
