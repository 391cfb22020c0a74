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
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS, GridRow, find_header, read_table
from keras_capsmlc.data.opening import Content
from keras_capsmlc.data.record import Formatted, KeptCells, Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

_PADDED_NUMBER = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f]|005F|FFF[EF])_")


def read_workbook(content: Content, request: Request) -> Iterator[Row]:
    """Yields the rows of the sheet that the user names, or of the one that holds a table."""
    with open_sheets(content) as sheets:
        title = request.options.sheet or _sheet_with_table(sheets, content.name, request)
        if title not in sheets:
            raise InputError(
                f"{content.name}: no sheet called {title!r}. The sheets are "
                f"{', '.join(map(repr, sheets))}. Check --sheet."
            )
        source = f"{content.name}, sheet {title!r}"
        grid = sheet_grid(sheets[title], request.whole)
        yield from read_table(grid, source, request, title)


@contextmanager
def open_sheets(content: Content) -> Iterator[dict[str, Any]]:
    """Opens a workbook, and gives its sheets by title."""
    import openpyxl  # Imported on use, because it takes longer than most reads.

    size = sum(member.file_size for member in zipfile.ZipFile(content.stream).infolist())
    if size > limits.MAX_DOCUMENT_SIZE:
        limit = limits.MAX_DOCUMENT_SIZE
        raise limits.exceeded(content.name, "bytes in a workbook", limit, "Save it as CSV.")
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern styles, not values.
            book = openpyxl.load_workbook(content.stream, read_only=True, data_only=True)
        with closing(book):
            yield {sheet.title: sheet for sheet in book.worksheets}
    except InputError:
        raise
    except (LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{content.name}: the workbook is damaged ({error}).") from None


def sheet_grid(sheet: Any, whole: bool = False) -> Iterator[GridRow]:
    """Yields each row's number and its cells as text: `KeptCells`, if `whole`."""
    sheet.reset_dimensions()  # Some programs record too small a size, which would drop rows.
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_as_shown(cell) for cell in row]
        if whole:
            cells = KeptCells(cells, list(map(_as_it_came, row, cells)))
        yield number, cells if any(cells) else []


def _sheet_with_table(sheets: dict[str, Any], name: str, request: Request) -> str:
    ranks = {}
    for title, sheet in sheets.items():
        head = list(islice(sheet_grid(sheet), HEADER_SEARCH_ROWS))
        if any(cells for _, cells in head):
            ranks[title] = (min(find_header(head, request)[1], 2), sheet.sheet_state == "visible")
    best = [title for title, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise InputError(
            f"{name}: the sheets {', '.join(map(repr, best))} could each hold the texts. "
            "Choose one with --sheet."
        )
    return best[0] if best else next(iter(sheets))


def _unescaped(text: str) -> str:
    return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), text)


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
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        if padded := _PADDED_NUMBER.fullmatch(cell.number_format or ""):
            return f"{value:0{len(padded[0])}.{len(padded[2] or '')}f}"
        return str(value).removesuffix(".0")
    return str(value)
