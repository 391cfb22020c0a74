"""A worksheet's XML as text, and how its rows move with their formulas, links and notes."""

import re
from collections.abc import Iterator, Mapping

# A formula's strings and other sheets' cells, which stay as they are, or a cell of its own sheet.
_REFERENCE = re.compile(r'"[^"]*"|\'[^\']*\'|![\w$:]+|(?<![\w.])(\$?[A-Z]{1,3}\$?)(\d+)(?![\w(!])')
_ROW_NUMBER = re.compile(r"(\sr(?:ef)?=.[A-Z]*|:[A-Z]+|<\w+:Row>)(\d+)")


def element(name: str) -> re.Pattern[str]:
    """Matches an element that never holds another of its name: its attributes, and its body."""
    return re.compile(rf"<(?:\w+:)?{name}\b([^>]*?)(?:/>|>(.*?)</(?:\w+:)?{name}>)", re.DOTALL)


DATA, _ROW, _CELL, _FORMULA = map(element, ("sheetData", "row", "c", "f"))
_ANCHORED = element("(?:hyperlink|comment|threadedComment|shape)")


def attribute(attributes: str, name: str) -> str | None:
    """Returns the value of one of an element's attributes."""
    match = re.search(rf"\s{name}\s*=\s*['\"]([^'\"]*)", attributes)
    return match[1] if match else None


def rows_of(xml: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each row with its number. One that does not give it follows the one before."""
    number = 0
    for row in _ROW.finditer(xml):
        yield (number := int(float(attribute(row[1], "r") or number + 1))), row


def cells_of(row: re.Match[str]) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each of a row's cells with its place, from 0."""
    from openpyxl.utils.cell import coordinate_to_tuple

    place = -1
    for cell in _CELL.finditer(row[2] or ""):
        where = attribute(cell[1], "r")
        yield (place := coordinate_to_tuple(where)[1] - 1 if where else place + 1), cell


def with_rows_moved(xml: str, top: int, moves: Mapping[int, int]) -> str:
    """Returns a sheet in which, below the row `top`, only the keys of `moves` are left, renumbered.

    A formula goes with its row. One that reads other rows of the table would then compute
    something else, so only its value is kept.
    """
    from openpyxl.formula.translate import Translator

    data = DATA.search(xml)
    assert data
    p = data[0][1 : data[0].index("sheetData")]  # The namespace's prefix.
    shared: dict[str | None, Translator] = {}

    def moved(cell: re.Match[str], old: int, new: int) -> str:
        where, start = attribute(cell[1], "r") or "A1", cell[0].index(">")
        body = cell[0][start:]
        if formula := _FORMULA.search(body):
            text, key = formula[2], attribute(formula[1], "si")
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
    for old, row in rows_of(xml):
        new = moves.get(old, 0)
        cells = "".join(moved(cell, old, new) for _, cell in cells_of(row))
        others = re.sub(r"\sr=(.).*?\1", "", row[1])
        if old <= top or new:
            rows[new or old] = f'<{p}row r="{new}"{others}>{cells}</{p}row>' if new else row[0]
    xml = xml[: data.start(2)] + "".join(map(rows.__getitem__, sorted(rows))) + xml[data.end(2) :]
    return with_notes_moved(xml, top, moves)


def with_notes_moved(xml: str, top: int, moves: Mapping[int, int]) -> str:
    """Moves the links, notes and notes' boxes in one part of a workbook. Merged cells part."""

    def moved(found: re.Match[str]) -> str:
        is_box = "Row>" in found[0]  # It counts its rows from 0.
        end = len(found[0]) if is_box else found[0].index(">")
        old = max((int(n) + is_box for _, n in _ROW_NUMBER.findall(found[0][:end])), default=0)
        if old <= top or old not in moves or "mergeCell" in found[0][:end]:
            return found[0] * (old <= top)
        return _renumbered(found[0][:end], moves[old] - is_box) + found[0][end:]

    xml = element("mergeCell").sub(moved, _ANCHORED.sub(moved, xml))
    return re.sub(r"<(\w+:)?(mergeCells|hyperlinks)\b[^>]*>\s*</[^>]*>", "", xml)


def _renumbered(tags: str, number: int) -> str:
    return _ROW_NUMBER.sub(rf"\g<1>{number}", tags)
