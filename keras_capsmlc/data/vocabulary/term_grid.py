"""Reads a vocabulary's or a hierarchy's file, in any format, as a header and rows of cells."""

import json
import re
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.paths import split_path
from keras_capsmlc.data.columns.usual_names import plain_name
from keras_capsmlc.data.formats.delimited import (
    EXCEL_HINT,
    ONE_COLUMN,
    SEPARATORS,
    split_lines,
    try_separator,
)
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS, GridRow
from keras_capsmlc.data.formats.json_files import JSON_START, JSON_SUFFIXES, json_records
from keras_capsmlc.data.formats.parquet import parquet_fields
from keras_capsmlc.data.formats.workbook import open_sheets, sheet_grid
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.opening import SURROGATE, Content
from keras_capsmlc.data.request import ReadOptions
from keras_capsmlc.data.vocabulary.term_header import heading, understood
from keras_capsmlc.errors import InputError

_NUMBERED_PATH = re.compile(r"\s*(\d+|\w+://\S+?)(?: +[-:]|[.:)]) (.+)", re.DOTALL)
_SURE = {"label", "code", "id", "parent"}
_ALONE = {"label", "code", "id", "name", "term", "path"}


class TermGrid(NamedTuple):
    """A file's name, its header (empty if none is understood), and the rows below that."""

    name: str
    header: list[str]
    rows: list[GridRow]


def read_grid(content: Content, options: ReadOptions, is_list: bool = False) -> TermGrid:
    """Reads a whole file.

    Args:
        content: The open file.
        options: Of these, `encoding`, `quoting`, `separator`, `sheet` and `path_separator` apply.
        is_list: Whether a line with no header above it is more likely one label than several.
    """
    name = content.name
    if not content.is_text:
        if content.suffix == "parquet":
            return _from_records(name, [fields for _, fields in parquet_fields(content)])
        return _with_header(name, _sheet(content, options))
    lines = list(islice(content.lines(options.encoding), limits.MAX_TERM_ROWS + 1))
    if len(lines) > limits.MAX_TERM_ROWS:
        raise limits.exceeded(name, "lines", limits.MAX_TERM_ROWS, "Is this a list of labels?")
    filled = [
        (number, line)
        for number, line in lines
        if line.strip() and not line.startswith(("# ", "```")) and not EXCEL_HINT.fullmatch(line)
    ]
    if content.suffix in JSON_SUFFIXES or (filled and JSON_START.match(filled[0][1])):
        return _from_records(name, [r for _, r in json_records(iter(lines), name, understood)])
    numbered = [(number, _NUMBERED_PATH.fullmatch(line.strip())) for number, line in filled]
    ids = {match[1] for _, match in numbered if match}
    if len(ids) == len(filled) and _has_paths(filled, options):
        return TermGrid(name, ["id", "label"], [(n, list(m.groups())) for n, m in numbered if m])
    separator = _header_separator(filled[:HEADER_SEARCH_ROWS], options)
    if separator is None or (separator == ONE_COLUMN and not is_list):
        separator = _commonest_separator(filled, content.suffix, options, is_list)
    return _with_header(name, list(split_lines(filled, name, separator, options)))


def is_isolated(row: GridRow, rows: Sequence[GridRow]) -> bool:
    """Tells whether none of a row's cells occurs in any different row, as with a header."""
    cells = set(row[1]) - {""}
    return all(other == row[1] or cells.isdisjoint(other) for _, other in rows)


def _sheet(content: Content, options: ReadOptions) -> list[GridRow]:
    with open_sheets(content) as sheets:
        grids = {title: list(sheet_grid(sheet)) for title, sheet in sheets.items()}
    grids = {title: [row for row in grid if row[1]] for title, grid in grids.items()}
    if options.sheet in grids:
        return grids[options.sheet or ""]
    scores = {title: _find_header(grid)[1] for title, grid in grids.items() if grid}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        warn(f"{content.name}: of the sheets {listed(best)}, the first is read. See --sheet.")
    return grids[best[0]] if best else []


def _from_records(name: str, records: list[Any]) -> TermGrid:
    if len(records) == 1 and isinstance(mapping := records[0], dict) and not understood(mapping):
        if all(isinstance(value, str) for value in mapping.values()):
            records = [{"id": key, "name": value} for key, value in mapping.items()]
        elif all(isinstance(value, int) for value in mapping.values()):
            records = [{"label": key, "id": value} for key, value in mapping.items()]
    records = [record if isinstance(record, dict) else {"label": record} for record in records]
    header = list(dict.fromkeys(chain.from_iterable(records)))
    rows = [
        (number, [_as_cell(record.get(key), name) for key in header])
        for number, record in enumerate(records, 1)
    ]
    return TermGrid(name, header, rows)


def _as_cell(value: object, name: str) -> str:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    cell = "" if value is None else str(value).strip()
    if SURROGATE.search(cell):
        raise InputError(f"{name}: {cell[:60]!r} holds half a Unicode character.")
    return cell


def _has_paths(lines: Sequence[tuple[int, str]], options: ReadOptions) -> bool:
    return any(len(split_path(line, options.path_separator)) > 1 for _, line in lines)


def _header_separator(head: Sequence[tuple[int, str]], options: ReadOptions) -> str | None:
    ranks = {}
    for separator in ONE_COLUMN + SEPARATORS + (options.separator or ""):
        grid = try_separator(head, separator, options)
        index, score = _find_header(grid)
        if score:
            ranks[separator] = (score, len(grid[index][1]))
    return max(ranks, key=ranks.__getitem__, default=None)


def _commonest_separator(
    lines: Sequence[tuple[int, str]], suffix: str, options: ReadOptions, is_list: bool
) -> str:
    counts = {mark: sum(mark in line for _, line in lines) for mark in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    # Names hold commas far more often than tabs, so tabs need not be the commonest.
    if counts["\t"] * 2 >= counts[best]:
        return "\t"
    # In a list of names or paths, a comma is part of a name unless it makes a column.
    if _has_paths(lines, options):
        return best if suffix == "csv" and counts[best] == len(lines) else "\t"
    return best if not is_list or counts[best] == len(lines) > 1 else "\t"


def _find_header(grid: Sequence[GridRow]) -> tuple[int, int]:
    """Returns the header's index, and how many of its cells are understood."""
    found = (0, 0)
    widest_above = 0
    for index, row in enumerate(grid[:HEADER_SEARCH_ROWS]):
        score, width = understood(row[1]), sum(map(bool, row[1]))
        # A label can be called `name` or `children` too, so such words need more support.
        roles = (
            {each.role for each in map(heading, row[1]) if not each.language} if score else set()
        )
        is_widest = width > widest_above
        is_set_off = 0 < index <= 3 and grid[index - 1][0] < row[0] - 1
        if score > 1 and ((is_widest and roles & _SURE) or is_isolated(row, grid)):
            return index, score
        is_plausible = is_widest or (is_set_off and "label" in roles)
        if (roles & _ALONE if width == 1 else score) and is_plausible and is_isolated(row, grid):
            found = (index, 1)
        widest_above = max(widest_above, width)
    return found


def _with_header(name: str, grid: list[GridRow]) -> TermGrid:
    grid = [row for row in grid if any(row[1])]
    margin = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in grid), default=0)
    grid = [(number, cells[margin:]) for number, cells in grid]
    index, score = _find_header(grid)
    if not score:
        return TermGrid(name, [], grid)
    number, header = grid[index]
    names = sorted(plain_name(cell) for cell in header if cell)
    if sum(sum(map(bool, cells)) >= max(2, len(names)) for _, cells in grid[:index]) > 1:
        warn(f"{name}, line {number}: taken as the header, so the rows above it are not read.")
    rows = []
    for number, cells in grid[index + 1 :]:
        if sorted(plain_name(cell) for cell in cells if cell) != names:
            rows.append((number, cells))
        elif any(plain_name(a) != plain_name(b) for a, b in zip(cells, header, strict=False)):
            raise InputError(
                f"{name}, line {number}: a second header, with the columns in another order. "
                "Put them in one order."
            )
    return TermGrid(name, header, rows)
