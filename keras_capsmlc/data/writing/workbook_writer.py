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
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, BinaryIO
from xml.dom import minidom
from xml.sax.saxutils import escape, quoteattr

import openpyxl
from openpyxl.formula.translate import Translator
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import to_excel

from keras_capsmlc.data.columns.own_columns import CUT, GUESSED, PREDICTED, REVIEWED
from keras_capsmlc.data.columns.usual_names import column_letters
from keras_capsmlc.data.limits import Limit
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.record import Shown
from keras_capsmlc.data.writing.sheet import Output, as_text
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

# A formula's strings and other sheets' cells, which stay as they are, or a cell of its own sheet.
_REFERENCE = re.compile(r'"[^"]*"|\'[^\']*\'|![\w$:]+|(?<![\w.])(\$?[A-Z]{1,3}\$?)(\d+)(?![\w(!])')
_ROW_NUMBER = re.compile(r"(\sr(?:ef)?=.[A-Z]*|:[A-Z]+|<\w+:Row>)(\d+)")


def write_workbook(stream: BinaryIO, table: Output) -> None:
    """Adds the new columns to the sheet's own workbook, or writes all of them into a new one."""
    sheet, source = table.sheet, io.BytesIO()
    (title, top), slots, moves = sheet.page or ("Texts", 1), {}, {}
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
            xml = _with_rows_moved(xml, top, moves)
            links = get_dependents(old, get_rels_path(page)) if get_rels_path(page) in parts else ()
            for name in (x.target for x in links if _NOTES.search(x.Type)):
                notes = _with_notes_moved(parts[name].decode("latin-1"), top, moves)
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
        self.attribute = functools.cache(self._new)

    def _new(self, number_format: str | None, fill: str | None = None) -> str:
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
        data, self._prefix = _rows_element(xml)
        self._before, self._after = xml[: data.start()], xml[data.end() :]
        self._data = data[2] or ""
        filled = (p for _, row in _rows_of(self._data) for p, cell in _cells_of(row) if cell[2])
        self._start = max(chain(filled, slots.values()), default=-1) + 1
        free = iter(range(self._start, self._start + len(names)))
        self._places = [slots[name] if name in slots else next(free) for name in names]
        self._last = max([self._start - 1, *self._places])
        _COLUMNS.check(self._last + 1, table.name)

    def pieces(self, rows: _Rows) -> Iterator[str]:
        """Yields the XML with these rows, of which the first is the header, written into it."""
        head, p = list(islice(rows, _MEASURED_ROWS)), self._prefix
        yield f"{self._with_widths(values for _, values in head)}<{p}sheetData>"
        old_rows, top = _rows_of(self._data), head[0][0]
        for number, values in chain(head, rows):
            _ROWS.check(number, self._table.name)
            attributes, old = f' r="{number}"', {}
            for old_number, row in old_rows:
                if old_number == number:
                    attributes, old = re.sub(r"\sspans=(.).*?\1", "", row[1]), dict(_cells_of(row))
                    break
                yield row[0]
            cells = {place: cell[0] for place, cell in old.items()}
            for name, place, value in zip(self._names, self._places, values, strict=True):
                is_ours = place in old and place < self._start  # A person may have coloured it.
                style = _attribute(old[place][1], "s") if is_ours else None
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
        for old in _element("col").finditer(self._before):
            first, last = (int(_attribute(old[1], end) or 0) for end in ("min", "max"))
            if first <= self._start:
                columns.append(re.sub(r"(?<=\smax=.)\d+", str(min(last, self._start)), old[0]))
        for place, values in zip(self._places, zip(*rows, strict=True), strict=True):
            if place >= self._start:
                width = min(max(len(as_text(value)) for value in values) + 5, _WIDEST)
                size = f'min="{place + 1}" max="{place + 1}" width="{width}" customWidth="1"'
                columns.append(f"<{p}col {size}/>")
        before = _element("(?:dimension|cols)").sub("", self._before)
        return before + (f"<{p}cols>{''.join(columns)}</{p}cols>" if columns else "")

    def _with_filter(self, top: int, bottom: int) -> str:
        """Returns what stands after the rows, with a filter that takes in the new columns."""
        last = column_letters(self._last)
        if re.search("[<:](autoFilter|tablePart|sheetProt|protected|sheetCalc|scen)", self._after):
            return re.sub(r"(autoFilter\b[^>]*\sref=.\w+:)[A-Z]+", rf"\g<1>{last}", self._after)
        return f'<{self._prefix}autoFilter ref="A{top}:{last}{bottom}"/>{self._after}'


def _stored(value: Any) -> tuple[Any, str | None]:
    """Returns a text or a number that Excel holds exactly, and its number format if it has one."""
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


def _element(name: str) -> re.Pattern[str]:
    """Matches an element that never holds another of its name: its attributes, and its body."""
    return re.compile(rf"<(?:\w+:)?{name}\b([^>]*?)(?:/>|>(.*?)</(?:\w+:)?{name}>)", re.DOTALL)


_ROW, _CELL, _FORMULA = map(_element, ("row", "c", "f"))
_ANCHORED = _element("(?:hyperlink|comment|threadedComment|shape)")


def _attribute(attributes: str, name: str) -> str | None:
    """Returns the value of one of an element's attributes."""
    match = re.search(rf"\s{name}\s*=\s*['\"]([^'\"]*)", attributes)
    return match[1] if match else None


def _rows_element(xml: str) -> tuple[re.Match[str], str]:
    """Returns the element that holds a sheet's rows, and the prefix of its namespace."""
    data = next(_element("sheetData").finditer(xml))
    return data, data[0][1 : data[0].index("sheetData")]


def _rows_of(xml: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each row with its number. One that does not give it follows the one before."""
    number = 0
    for row in _ROW.finditer(xml):
        yield (number := int(float(_attribute(row[1], "r") or number + 1))), row


def _cells_of(row: re.Match[str]) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each of a row's cells with its place, from 0."""
    place = -1
    for cell in _CELL.finditer(row[2] or ""):
        where = _attribute(cell[1], "r")
        yield (place := coordinate_to_tuple(where)[1] - 1 if where else place + 1), cell


def _with_rows_moved(xml: str, top: int, moves: Mapping[int, int]) -> str:
    """Returns a sheet in which, below the row `top`, only the keys of `moves` are left, renumbered.

    A formula goes with its row. One that reads other rows of the table would then compute
    something else, so only its value is kept.
    """
    data, p = _rows_element(xml)
    shared: dict[str | None, Translator] = {}

    def moved(cell: re.Match[str], old: int, new: int) -> str:
        where, start = _attribute(cell[1], "r") or "A1", cell[0].index(">")
        body = cell[0][start:]
        if formula := _FORMULA.search(body):
            text, key = formula[2], _attribute(formula[1], "si")
            if key and text:  # Excel writes a filled-down formula once, in its first cell.
                shared[key] = Translator(f"={text}", where)
            text = shared[key].translate_formula(where)[1:] if key in shared else text or ""
            read = {int(match[2]) for match in _REFERENCE.finditer(text) if match[2]}
            text = _REFERENCE.sub(lambda m: f"{m[1]}{new}" if m[2] == str(old) else m[0], text)
            kind = "" if key else _renumbered(formula[1], new)
            is_kept = all(number <= top or number == old for number in read)
            body = body.replace(formula[0], f"<{p}f{kind}>{text}</{p}f>" if is_kept else "")
        return _renumbered(cell[0][:start], new) + body

    rows = {}
    for old, row in _rows_of(xml):
        new = moves.get(old, 0)
        cells = "".join(moved(cell, old, new) for _, cell in _cells_of(row))
        others = re.sub(r"\sr=(.).*?\1", "", row[1])
        if old <= top or new:
            rows[new or old] = f'<{p}row r="{new}"{others}>{cells}</{p}row>' if new else row[0]
    xml = xml[: data.start(2)] + "".join(map(rows.__getitem__, sorted(rows))) + xml[data.end(2) :]
    return _with_notes_moved(xml, top, moves)


def _with_notes_moved(xml: str, top: int, moves: Mapping[int, int]) -> str:
    """Moves the links, notes and notes' boxes in one part of a workbook. Merged cells part."""

    def moved(found: re.Match[str]) -> str:
        is_box = "Row>" in found[0]  # It counts its rows from 0.
        end = len(found[0]) if is_box else found[0].index(">")
        old = max((int(n) + is_box for _, n in _ROW_NUMBER.findall(found[0][:end])), default=0)
        if old <= top or old not in moves or "mergeCell" in found[0][:end]:
            return found[0] if old <= top else ""
        return _renumbered(found[0][:end], moves[old] - is_box) + found[0][end:]

    xml = _element("mergeCell").sub(moved, _ANCHORED.sub(moved, xml))
    return re.sub(r"<(\w+:)?(mergeCells|hyperlinks)\b[^>]*>\s*</[^>]*>", "", xml)


def _renumbered(tags: str, number: int) -> str:
    return _ROW_NUMBER.sub(rf"\g<1>{number}", tags)
