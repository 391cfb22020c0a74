"""Excel workbooks."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.own_columns import is_our_output
from keras_capsmlc.data.columns.usual_names import column_letters
from keras_capsmlc.data.formats.grid import (
    HEADER_SEARCH_ROWS,
    GridRow,
    Score,
    find_header,
    read_table,
    text_score,
)
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.opening import Content
from keras_capsmlc.data.record import Formatted, KeptCells, Row, Suspect, Uncomputed
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

_PADDED_NUMBER = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
# A formula whose value is an empty string has the type `str`.
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*>\s*<f\b[^<]*(?:</f>)?\s*(?:<v ?/>|<v></v>)?\s*</c>'
)


class _TooLong(Exception):
    """A sheet numbers its rows past Excel's last."""


def read_workbook(content: Content, request: Request) -> Iterator[Row]:
    """Yields the rows of the sheet that the user names, or of the one that holds a table."""
    with open_sheets(content) as sheets:
        title = choose_sheet(sheets, content.name, request.options.sheet, text_score(request))
        grid = sheet_grid(sheets[title], request.whole)
        yield from read_table(grid, f"{content.name}, sheet {title!r}", request, title)


@contextmanager
def open_sheets(content: Content) -> Iterator[dict[str, Any]]:
    """Opens a workbook, and gives its sheets by title."""
    import openpyxl  # Imported on use, because it takes longer than most reads.

    archive = zipfile.ZipFile(content.stream)
    content.check_size(sum(member.file_size for member in archive.infolist()), is_whole=True)
    if b"purl.oclc.org/ooxml" in archive.read("xl/workbook.xml"):
        raise InputError(f"{content.name}: Strict Open XML is not read. Save it as a usual .xlsx.")
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern styles, not values.
            book = openpyxl.load_workbook(content.stream, read_only=True, data_only=True)
        with closing(book):
            if not book.worksheets:
                raise InputError(f"{content.name}: the workbook has no sheet of cells.")
            yield {sheet.title: sheet for sheet in book.worksheets}
    except InputError:
        raise
    except _TooLong:
        raise limits.too_many_blanks(content.name) from None
    except (LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{content.name}: the workbook is damaged ({error}).") from None


def sheet_grid(sheet: Any, whole: bool = False) -> Iterator[GridRow]:
    """Yields each row's number and its cells as text: `KeptCells`, if `whole`."""
    sheet.reset_dimensions()  # Some programs record too small a size, which would drop rows.
    with sheet._get_source() as xml:  # openpyxl gives such a formula as an empty cell.
        uncomputed = {where.decode() for where in _UNCOMPUTED.findall(xml.read())}
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > limits.MAX_BLANKS:
            raise _TooLong
        cells = [_as_shown(cell) for cell in row]
        for place in range(len(cells)) if uncomputed else ():
            if f"{column_letters(place)}{number}" in uncomputed:
                cells[place] = Uncomputed("=")
        if whole:
            cells = KeptCells(cells, list(map(_as_it_came, row, cells)))
        yield number, cells if any(cells) else []


def choose_sheet(sheets: dict[str, Any], name: str, wanted: str | None, score_of: Score) -> str:
    """Returns the title of the `wanted` sheet, or else of the one with the best header."""
    if wanted in sheets:
        return wanted
    if wanted:
        raise InputError(
            f"{name}: no sheet called {wanted!r}. The sheets are {listed(sheets)}. Check --sheet."
        )
    ranks = {}
    for title, sheet in sheets.items():
        head = list(islice(sheet_grid(sheet), HEADER_SEARCH_ROWS))
        if any(cells for _, cells in head):
            index, score = find_header(head, score_of)
            ranks[title] = (
                is_our_output(head[index][1]),
                min(score, 2),
                sheet.sheet_state == "visible",
            )
    best = [title for title, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise InputError(
            f"{name}: the sheets {listed(best, 30)} could each hold the table. Choose with --sheet."
        )
    return best[0] if best else next(iter(sheets))


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    units = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _as_it_came(cell: Any, shown: str) -> object:
    if isinstance(cell.value, str):
        return _unescaped(cell.value)
    return None if cell.value is None else Formatted(cell.value, cell.number_format, shown)


def _as_shown(cell: Any) -> str:
    """Returns what Excel shows: `007` and `1.10` may be numbers with a format."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _unescaped(value).replace("\r\n", "\n").strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return Suspect(value.isoformat(" ").removesuffix(" 00:00:00"))
    if isinstance(value, int | float):
        if padded := _PADDED_NUMBER.fullmatch(cell.number_format or ""):
            return f"{value:0{len(padded[0])}.{len(padded[2] or '')}f}"
        return str(value).removesuffix(".0")
    return str(value)
