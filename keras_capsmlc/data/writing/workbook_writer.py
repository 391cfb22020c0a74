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
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO
from xml.dom import minidom
from xml.sax.saxutils import escape, quoteattr

from keras_capsmlc.data.columns.own_columns import CUT, GUESSED, PREDICTED, REVIEWED
from keras_capsmlc.data.columns.usual_names import column_letters
from keras_capsmlc.data.limits import Limit
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.record import Shown
from keras_capsmlc.data.writing import sheet_xml
from keras_capsmlc.data.writing.sheet import Sheet
from keras_capsmlc.data.writing.sheet_xml import attribute, cells_of, element, rows_of
from keras_capsmlc.data.writing.values import Output, as_text
from keras_capsmlc.errors import InputError

# A row's number, and its values in the order of the columns.
_Rows = Iterator[tuple[int, list[Any]]]

# Excel's own limits.
_ROWS = Limit(1_048_576, "rows in a workbook", "Write .csv, .jsonl or .parquet.")
_COLUMNS = Limit(16_384, "columns in a workbook", _ROWS.advice)
_MOST_CHARACTERS, _MOST_DIGITS = 32_767, 15
_MEASURED_ROWS, _WIDEST = 200, 50
# XML cannot hold these, so a workbook spells them `_x000B_`, and must escape that spelling too.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_OWN_FILL, _ADDED_FILL, _CORRECTED_FILL = "FFE7E6E6", "FFDDEBF7", "FFFFE699"
_TIME_FORMATS = {datetime.datetime: "yyyy-mm-dd h:mm:ss", datetime.date: "yyyy-mm-dd"}
_NOTES = re.compile("([cC]omments?|vmlDrawing)$")
_STYLES = "xl/styles.xml"


def write_workbook(stream: BinaryIO, table: Output, sheet: Sheet) -> None:
    """Adds the new columns to the sheet's own workbook, or writes all of them into a new one."""
    import openpyxl  # Imported on use, because it takes longer than most writes.
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.reader.workbook import WorkbookParser

    (title, top), source, slots, moves = sheet.page or ("Texts", 1), io.BytesIO(), {}, {}
    if sheet.page is None:
        book = openpyxl.Workbook()
        book.active.title, book.active.freeze_panes = title, "A2"
        book.save(source)
        names, rows = table.header, chain([table.titles], table.spread())
        numbered: _Rows = enumerate(rows, 1)
    else:
        with sheet.source.open() as content:
            content.stream.seek(0)
            source.write(content.stream.read())
        # What an earlier run wrote is overwritten where it stands, or emptied.
        kept = set(table.header) - set(table.added)
        slots = {name: place for place, name in enumerate(sheet.header) if name not in kept}
        names = list(dict.fromkeys([*table.added, *slots]))
        new = [(number, [row.get(name) for name in names]) for number, row in table.rows]
        numbers = [number for number, _ in new]
        if len({*numbers} - {0}) < len(numbers):
            raise InputError(f"{table.name}: expected rows of {sheet.name}, and each at most once.")
        if len(numbers) < len(sheet) or numbers != sorted(numbers):
            moves = {0: 0} | {old: number for number, old in enumerate(numbers, top + 1)}
        numbered = chain([(top, names)], ((moves.get(old, old), values) for old, values in new))

    with zipfile.ZipFile(source) as old, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as out:
        (index := WorkbookParser(old, "xl/workbook.xml")).parse()
        page = next(link.target for each, link in index.find_sheets() if each.name == title)
        parts = {name: old.read(name) for name in old.namelist()}
        xml, styles = parts.pop(page).decode(), _Styles(parts.pop(_STYLES, None))
        if moves:
            xml = sheet_xml.with_rows_moved(xml, top, moves)
            links = get_dependents(old, get_rels_path(page)) if get_rels_path(page) in parts else ()
            for name in (x.target for x in links if _NOTES.search(x.Type)):
                notes = sheet_xml.with_notes_moved(parts[name].decode("latin-1"), top, moves)
                parts[name] = notes.encode("latin-1")
            # The list of the cells that have formulas is out of date, and Excel makes it anew.
            parts.pop("xl/calcChain.xml", None)
            for name in ("[Content_Types].xml", "xl/_rels/workbook.xml.rels"):
                parts[name] = re.sub(rb"<[^<]*/calcChain[^>]*>", b"", parts[name])
        for name, data in parts.items():
            out.writestr(name, data)
        with out.open(page, "w") as part:
            editor = _Page(xml, table, names, slots, styles)
            part.writelines(piece.encode() for piece in editor.pieces(numbered))
        if styles.document:
            out.writestr(_STYLES, styles.document.toxml("utf-8"))
    if editor.cut:
        warn(
            f"{table.name}: cells cut at {_MOST_CHARACTERS:,} characters: {editor.cut:,}. Training "
            "leaves out a row whose text is cut. To keep it, write .csv, .jsonl or .parquet."
        )


class _Styles:
    """A workbook's styles, to which ours are added. One with none stays plain."""

    def __init__(self, xml: bytes | None) -> None:
        self.document: Any = minidom.parseString(xml) if xml else None
        self.attribute = functools.cache(self._attribute)

    def _attribute(self, number_format: str | None, fill: str | None = None) -> str:
        if not self.document or not (number_format or fill):
            return ""
        code = font = pattern = 0
        if number_format:
            used = self.document.getElementsByTagNameNS("*", "numFmt")
            code = max([163, *(int(each.getAttribute("numFmtId")) for each in used)]) + 1
            self._add("numFmts", f'numFmt numFmtId="{code}" formatCode={quoteattr(number_format)}')
        if fill:
            colour = f'<patternFill patternType="solid"><fgColor rgb="{fill}"/></patternFill>'
            font, pattern = self._add("fonts", "font", "<b/>"), self._add("fills", "fill", colour)
        style = f'xf numFmtId="{code}" fontId="{font}" fillId="{pattern}" borderId="0"'
        number = self._add("cellXfs", f'{style} applyNumberFormat="1" applyFill="1"')
        return f' s="{number}"'

    def _add(self, name: str, start: str, body: str = "") -> int:
        """Appends an element to the list `name`, and returns its place there."""
        root = self.document.documentElement
        new = f'<{name} xmlns="{root.namespaceURI}"><{start}>{body}</{start.split()[0]}></{name}>'
        group = self.document.importNode(minidom.parseString(new).documentElement, True)
        if found := root.getElementsByTagNameNS("*", name):
            found[0].appendChild(group.firstChild).setAttribute("xmlns", root.namespaceURI)
        group = found[0] if found else root.insertBefore(group, root.firstChild)
        count = sum(child.nodeType == child.ELEMENT_NODE for child in group.childNodes)
        group.setAttribute("count", str(count))
        return count - 1


class _Page:
    """One sheet's XML. The columns `names` are written in their `slots`, or at its right."""

    def __init__(
        self, xml: str, table: Output, names: list[str], slots: dict[str, int], styles: _Styles
    ) -> None:
        self._table, self._names, self._styles, self.cut = table, names, styles, 0
        data = sheet_xml.DATA.search(xml)
        assert data
        self._before, self._after = xml[: data.start()], xml[data.end() :]
        self._data, self._prefix = data[2] or "", data[0][1 : data[0].index("sheetData")]
        filled = (p for _, row in rows_of(self._data) for p, cell in cells_of(row) if cell[2])
        self._start = max(chain(filled, slots.values()), default=-1) + 1
        free = iter(range(self._start, self._start + len(names)))
        self._places = [slots[name] if name in slots else next(free) for name in names]
        self._last = max([self._start - 1, *self._places])
        _COLUMNS.check(self._last + 1, table.name)

    def pieces(self, rows: _Rows) -> Iterator[str]:
        """Yields the XML with these rows, of which the first is the header, written into it."""
        head, p = list(islice(rows, _MEASURED_ROWS)), self._prefix
        yield f"{self._with_widths(values for _, values in head)}<{p}sheetData>"
        old_rows, top = rows_of(self._data), head[0][0]
        for number, values in chain(head, rows):
            _ROWS.check(number, self._table.name)
            attributes, old = f' r="{number}"', {}
            for old_number, row in old_rows:
                if old_number == number:
                    attributes, old = re.sub(r"\sspans=(.).*?\1", "", row[1]), dict(cells_of(row))
                    break
                yield row[0]
            cells = {place: cell[0] for place, cell in old.items()}
            for name, place, value in zip(self._names, self._places, values, strict=True):
                is_ours = place in old and place < self._start  # A person may have coloured it.
                style = attribute(old[place][1], "s") if is_ours else None
                where = f"{column_letters(place)}{number}"
                cells[place] = self._cell(where, name, value, number == top, style)
            yield f"<{p}row{attributes}>{''.join(map(cells.__getitem__, sorted(cells)))}</{p}row>"
        yield from (row[0] for _, row in old_rows)
        yield f"</{p}sheetData>{self._with_filter(top, number)}"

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
        inline = f'<{p}is><{p}t xml:space="preserve">{text}</{p}t></{p}is>'
        return f'{start} t="inlineStr">{inline}</{p}c>'

    def _with_widths(self, rows: Iterable[list[Any]]) -> str:
        """Returns what stands before the rows, with a width for each new column."""
        p, columns = self._prefix, []
        for old in element("col").finditer(self._before):
            first, last = (int(attribute(old[1], end) or 0) for end in ("min", "max"))
            if first <= self._start:
                columns.append(re.sub(r"(?<=\smax=.)\d+", str(min(last, self._start)), old[0]))
        for place, values in zip(self._places, zip(*rows, strict=True), strict=True):
            if place >= self._start:
                width = min(max(len(as_text(value)) for value in values) + 5, _WIDEST)
                size = f'min="{place + 1}" max="{place + 1}" width="{width}" customWidth="1"'
                columns.append(f"<{p}col {size}/>")
        before = element("(?:dimension|cols)").sub("", self._before)
        return before + (f"<{p}cols>{''.join(columns)}</{p}cols>" if columns else "")

    def _with_filter(self, top: int, bottom: int) -> str:
        """Returns what stands after the rows, with a filter that takes in the new columns."""
        last = column_letters(self._last)
        if re.search("[<:](autoFilter|tablePart|sheetProt|protected|sheetCalc|scen)", self._after):
            return re.sub(r"(autoFilter\b[^>]*\sref=.\w+:)[A-Z]+", rf"\g<1>{last}", self._after)
        return f'<{self._prefix}autoFilter ref="A{top}:{last}{bottom}"/>{self._after}'


def _stored(value: Any) -> tuple[Any, str | None]:
    """Returns a text or a number that Excel holds exactly, and its number format if it has one."""
    from openpyxl.utils.datetime import to_excel

    cell, number_format = value, _TIME_FORMATS.get(type(value))
    if isinstance(value, Shown):
        value, number_format = value.value, value.number_format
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
    return as_text(cell), None
