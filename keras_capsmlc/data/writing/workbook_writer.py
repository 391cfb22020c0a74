"""Writes cells into a workbook: the user's own, or else a blank one.

A library that loads and saves a workbook drops what it does not know, and the formulas' values.
So one sheet's XML is edited here, and every other part is copied byte for byte.
"""

import datetime
import decimal
import functools
import io
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO
from xml.dom import minidom
from xml.sax.saxutils import escape

from keras_capsmlc.data.columns.own_columns import CUT, GUESSED, PREDICTED, REVIEWED
from keras_capsmlc.data.columns.usual_names import column_letters
from keras_capsmlc.data.formats.fields import WrittenFloat
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.record import Formatted
from keras_capsmlc.data.writing.sheet import Sheet
from keras_capsmlc.data.writing.values import Table, as_text
from keras_capsmlc.errors import InputError

# A row's number, and its values in the order of the columns.
_Rows = Iterator[tuple[int, list[Any]]]

# Excel's own limits.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_MEASURED_ROWS, _WIDEST = 200, 50
# XML cannot hold these, so a workbook spells them `_x000B_`, and must escape that spelling too.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_OWN_FILL, _ADDED_FILL, _CORRECTED_FILL = "FFE7E6E6", "FFDDEBF7", "FFFFE699"
_TIME_FORMATS = {datetime.datetime: "yyyy-mm-dd h:mm:ss", datetime.date: "yyyy-mm-dd"}
_STYLES = "xl/styles.xml"


def _element(name: str) -> re.Pattern[str]:
    """Matches an element that never holds another of its name: its attributes, and its body."""
    return re.compile(rf"<(?:\w+:)?{name}\b([^>]*?)(?:/>|>(.*?)</(?:\w+:)?{name}>)", re.DOTALL)


_DATA, _ROW, _CELL, _COLS, _COL = map(_element, ("sheetData", "row", "c", "cols", "col"))


def write_workbook(stream: BinaryIO, table: Table, sheet: Sheet) -> None:
    """Adds the new columns to the sheet's own workbook, or writes all of them into a new one."""
    import openpyxl  # Imported on use, because it takes longer than most writes.

    if sheet.page is None:
        book = openpyxl.Workbook()
        book.active.title, book.active.freeze_panes = "Texts", "A2"
        rows = chain([(1, table.titles)], enumerate(table.spread(), 2))
        _copy_with(_saved(book), stream, "Texts", table, table.header, {}, rows)
        return
    title, top = sheet.page
    # What an earlier run wrote is overwritten where it stands, or emptied.
    kept = table.header[: -len(table.added)] if table.added else table.header
    slots = {name: place for place, name in enumerate(sheet.header) if name not in kept}
    names = list(dict.fromkeys([*table.added, *slots]))
    new = [(number, [row.get(name) for name in names]) for number, row in table.rows]
    numbers = [number for number, _ in new]
    if len({*numbers} - {0}) < len(numbers):
        raise InputError(f"{table.name}: expected rows of {sheet.name}, and each at most once.")
    with sheet.source.open() as content:
        content.stream.seek(0)
        source = io.BytesIO(content.stream.read())
    if len(numbers) < len(sheet) or numbers != sorted(numbers):
        source = _rearranged(source, title, top, numbers)
        new = [(number, values) for number, (_, values) in enumerate(new, top + 1)]
    _copy_with(source, stream, title, table, names, slots, chain([(top, names)], new))


def _rearranged(source: BinaryIO, title: str, top: int, numbers: Sequence[int]) -> io.BytesIO:
    """Leaves only these rows below the header. Formulas become values, since their cells move."""
    import openpyxl

    book = openpyxl.load_workbook(source, data_only=True, rich_text=True)
    page = book[title]
    for merged in [each for each in page.merged_cells.ranges if each.max_row > top]:
        page.unmerge_cells(merged.coord)
    bottom, last = page.max_row, column_letters(page.max_column - 1)
    looks = {n: page.row_dimensions.pop(n) for n in list(page.row_dimensions) if n > top}
    for place, number in enumerate(numbers, 1):
        page.move_range(f"A{number}:{last}{number}", rows=bottom + place - number)
        if number in looks:
            looks[number].index = top + place
            page.row_dimensions[top + place] = looks[number]
    page.delete_rows(top + 1, bottom - top)
    for cell in chain.from_iterable(page.iter_rows()):
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate
    return _saved(book)


def _saved(book: Any) -> io.BytesIO:
    """As `book.save`, which would put each sheet's texts in a named temporary file."""
    from openpyxl.drawing.spreadsheet_drawing import SpreadsheetDrawing
    from openpyxl.worksheet._writer import WorksheetWriter
    from openpyxl.writer.excel import ExcelWriter

    class InMemory(ExcelWriter):
        def write_worksheet(self, page: Any) -> None:
            page._drawing = SpreadsheetDrawing()
            page._drawing.charts, page._drawing.images = page._charts, page._images
            (writer := WorksheetWriter(page, io.BytesIO())).write()
            page._rels = writer._rels
            self._archive.writestr(page.path[1:], writer.read())
            self.manifest.append(page)

    saved = io.BytesIO()
    InMemory(book, zipfile.ZipFile(saved, "w")).save()
    return saved


def _copy_with(
    source: BinaryIO,
    stream: BinaryIO,
    title: str,
    table: Table,
    names: Sequence[str],
    slots: Mapping[str, int],
    rows: _Rows,
) -> None:
    """Copies a workbook, and writes the columns `names` in their `slots` or at a sheet's right."""
    from openpyxl.reader.workbook import WorkbookParser

    with zipfile.ZipFile(source) as old, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as new:
        (index := WorkbookParser(old, "xl/workbook.xml")).parse()
        part = next(link.target for each, link in index.find_sheets() if each.name == title)
        styles = _Styles(old.read(_STYLES) if _STYLES in old.namelist() else None)
        for name in dict.fromkeys(old.namelist()):
            if name not in (part, _STYLES):
                new.writestr(name, old.read(name))
        with new.open(part, "w") as page:
            editor = _Page(old.read(part).decode(), table, names, slots, styles)
            page.writelines(piece.encode() for piece in editor.pieces(rows))
        if styles.document:
            new.writestr(_STYLES, styles.document.toxml("utf-8"))
    if editor.cut:
        warn(
            f"{table.name}: cells cut at {_MOST_CHARACTERS:,} characters: {editor.cut:,}. Training "
            "leaves out a row whose text is cut. To keep it, write .csv, .jsonl or .parquet."
        )


class _Styles:
    """A workbook's styles, to which ours are added. One with none stays plain."""

    def __init__(self, xml: bytes | None) -> None:
        self.document = minidom.parseString(xml) if xml else None
        self.attribute = functools.cache(self._attribute)

    def _attribute(self, number_format: str | None, fill: str | None = None) -> str:
        if not self.document or not (number_format or fill):
            return ""
        style = dict.fromkeys(["numFmtId", "fontId", "fillId", "borderId"], 0)
        if number_format:
            used = (e.getAttribute("numFmtId") for e in self._all("numFmt"))
            style |= {"numFmtId": max([163, *map(int, used)]) + 1, "applyNumberFormat": 1}
            self._add("numFmts", "numFmt", numFmtId=style["numFmtId"], formatCode=number_format)
        if fill:
            pattern = self._add(self._add("fills", "fill"), "patternFill", patternType="solid")
            self._add(pattern, "fgColor", rgb=fill)
            self._add(self._add("fonts", "font"), "b")
            style |= {"fillId": self._last("fills"), "fontId": self._last("fonts"), "applyFill": 1}
        self._add("cellXfs", "xf", **style)
        return f' s="{self._last("cellXfs")}"'

    def _all(self, name: str) -> Any:
        assert self.document
        return self.document.getElementsByTagNameNS("*", name)

    def _last(self, name: str) -> int:
        group = self._all(name)[0]
        count = sum(child.nodeType == child.ELEMENT_NODE for child in group.childNodes)
        group.setAttribute("count", str(count))
        return count - 1

    def _add(self, parent: Any, name: str, **attributes: object) -> Any:
        assert self.document
        root: Any = self.document.documentElement
        make = functools.partial(self.document.createElementNS, root.namespaceURI)
        prefix = f"{root.prefix}:" if root.prefix else ""
        group = parent if isinstance(parent, str) else None
        if group:
            found = self._all(group)
            parent = found[0] if found else root.insertBefore(make(prefix + group), root.firstChild)
        element = parent.appendChild(make(prefix + name))
        for key, value in attributes.items():
            element.setAttribute(key, str(value))
        if group:
            self._last(group)
        return element


class _Page:
    """One sheet's XML, with the place of each column to write."""

    def __init__(
        self,
        xml: str,
        table: Table,
        names: Sequence[str],
        slots: Mapping[str, int],
        styles: _Styles,
    ) -> None:
        self._table, self._names, self._styles, self.cut = table, names, styles, 0
        data = _DATA.search(xml)
        assert data
        self._before, self._data, self._after = (
            xml[: data.start()],
            data[2] or "",
            xml[data.end() :],
        )
        self._prefix = data[0][1 : data[0].index("sheetData")]
        filled = (p for _, row in self._old_rows() for p, cell in _cells(row[2]) if cell[2])
        self._start = max(chain(filled, slots.values()), default=-1) + 1
        free = iter(range(self._start, self._start + len(names)))
        self._places = [slots[name] if name in slots else next(free) for name in names]
        self._last = max([self._start - 1, *self._places])
        if self._last >= _MOST_COLUMNS:
            raise _too_large(table.name, "columns", _MOST_COLUMNS)

    def pieces(self, rows: _Rows) -> Iterator[str]:
        """Yields the XML with these rows, of which the first is the header, written into it."""
        head, p = list(islice(rows, _MEASURED_ROWS)), self._prefix
        yield f"{self._with_widths(values for _, values in head)}<{p}sheetData>"
        old_rows, top = self._old_rows(), head[0][0]
        for number, values in chain(head, rows):
            if number > _MOST_ROWS:
                raise _too_large(self._table.name, "rows", _MOST_ROWS)
            attributes, old = f' r="{number}"', {}
            for old_number, row in old_rows:
                if old_number == number:
                    attributes, old = (
                        re.sub(r"\sspans=(['\"]).*?\1", "", row[1]),
                        dict(_cells(row[2])),
                    )
                    break
                yield row[0]
            cells = {place: cell[0] for place, cell in old.items()}
            for name, place, value in zip(self._names, self._places, values, strict=True):
                # A person may have coloured a cell of ours.
                style = (
                    _attribute(old[place][1], "s") if place in old and place < self._start else None
                )
                where = f"{column_letters(place)}{number}"
                cells[place] = self._cell(where, name, value, number == top, style)
            yield f"<{p}row{attributes}>{''.join(map(cells.__getitem__, sorted(cells)))}</{p}row>"
        yield from (row[0] for _, row in old_rows)
        yield f"</{p}sheetData>{self._with_filter(top, number)}"

    def _old_rows(self) -> Iterator[tuple[int, re.Match[str]]]:
        number = 0
        for row in _ROW.finditer(self._data):
            number = int(float(_attribute(row[1], "r") or number + 1))
            yield number, row

    def _cell(self, where: str, name: str, value: Any, is_title: bool, style: str | None) -> str:
        value, number_format = _stored(value)
        is_added, p = name in self._table.added, self._prefix
        fill = _CORRECTED_FILL if name in (PREDICTED, REVIEWED) else _ADDED_FILL
        if name in (PREDICTED, GUESSED):
            number_format = "@"  # So that a label typed as `007` or `1.10` stays so.
        elif isinstance(value, float) and is_added:
            number_format = "0.00"
        look = (None, fill if is_added else _OWN_FILL) if is_title else (number_format,)
        start = f'<{p}c r="{where}"' + (f' s="{style}"' if style else self._styles.attribute(*look))
        if value == "":
            return f"{start}/>"
        if not isinstance(value, str):
            kind, value = (' t="b"', int(value)) if isinstance(value, bool) else ("", value)
            return f"{start}{kind}><{p}v>{value}</{p}v></{p}c>"
        if len(units := value.encode("utf-16-le")) > 2 * _MOST_CHARACTERS:  # As Excel counts.
            self.cut += 1
            value = units[: 2 * (_MOST_CHARACTERS - len(CUT))].decode("utf-16-le", "ignore") + CUT
        text = escape(_NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value))
        return (
            f'{start} t="inlineStr"><{p}is><{p}t xml:space="preserve">{text}</{p}t></{p}is></{p}c>'
        )

    def _with_widths(self, rows: Iterable[list[Any]]) -> str:
        """Returns what stands before the rows, with a width for each new column."""
        p, columns = self._prefix, []
        for old in _COL.finditer(self._before):
            first, last = (int(_attribute(old[1], end) or 0) for end in ("min", "max"))
            if first <= self._start:
                columns.append(re.sub(r"(?<=\smax=.)\d+", str(min(last, self._start)), old[0]))
        for place, values in zip(self._places, zip(*rows, strict=True), strict=True):
            if place >= self._start:
                width = min(max(len(as_text(value)) for value in values) + 5, _WIDEST)
                size = f'min="{place + 1}" max="{place + 1}" width="{width}" customWidth="1"'
                columns.append(f"<{p}col {size}/>")
        before = _element("dimension").sub("", _COLS.sub("", self._before))
        return before + (f"<{p}cols>{''.join(columns)}</{p}cols>" if columns else "")

    def _with_filter(self, top: int, bottom: int) -> str:
        """Returns what stands after the rows, with a filter that takes in the new columns."""
        last = column_letters(self._last)
        if re.search(
            r"<(\w+:)?(autoFilter|tablePart|sheetProt|protected|sheetCalc|scen)", self._after
        ):
            return re.sub(r"(autoFilter\b[^>]*\sref=.\w+:)[A-Z]+", rf"\g<1>{last}", self._after)
        return f'<{self._prefix}autoFilter ref="A{top}:{last}{bottom}"/>{self._after}'


def _cells(row: str | None) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each cell's place, from 0. One that does not give it follows the one before."""
    from openpyxl.utils.cell import coordinate_to_tuple

    place = -1
    for cell in _CELL.finditer(row or ""):
        where = _attribute(cell[1], "r")
        place = coordinate_to_tuple(where)[1] - 1 if where else place + 1
        yield place, cell


def _attribute(attributes: str, name: str) -> str | None:
    match = re.search(rf"\s{name}\s*=\s*['\"]([^'\"]*)", attributes)
    return match[1] if match else None


def _stored(value: Any) -> tuple[Any, str | None]:
    """Returns a text or a number that Excel holds exactly, and its number format if it has one."""
    from openpyxl.utils.datetime import to_excel

    number_format = _TIME_FORMATS.get(type(value))
    if isinstance(value, Formatted):
        value, number_format, _ = value
    if isinstance(value, WrittenFloat):
        value = float(value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        if getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900:
            is_day = isinstance(value, datetime.date)
            usual = _TIME_FORMATS[datetime.datetime] if is_day else "[h]:mm:ss"
            return to_excel(value), number_format or usual
    elif isinstance(value, int | decimal.Decimal):
        if len(re.findall(r"\d", str(value))) <= _MOST_DIGITS:
            return value, number_format
    elif isinstance(value, float) and math.isfinite(value):
        return value, number_format
    return as_text(value), None


def _too_large(where: str, what: str, limit: int) -> InputError:
    return InputError(
        f"{where}: a workbook holds at most {limit:,} {what}. Write .csv, .jsonl or .parquet."
    )
