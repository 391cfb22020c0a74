"""Reads a vocabulary's or a hierarchy's file, in any format, as a header and rows of cells."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.header import Header
from keras_capsmlc.data.columns.paths import split_path
from keras_capsmlc.data.columns.usual_names import column_letters, plain_name
from keras_capsmlc.data.formats.delimited import (
    EXCEL_HINT,
    ONE_COLUMN,
    SEPARATORS,
    best_reading,
    split_lines,
)
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS, GridRow, Score, split_header
from keras_capsmlc.data.formats.json_files import JSON_START, JSON_SUFFIXES, json_records
from keras_capsmlc.data.formats.parquet import parquet_fields
from keras_capsmlc.data.formats.workbook import choose_sheet, open_sheets, sheet_grid
from keras_capsmlc.data.opening import SURROGATE, Content
from keras_capsmlc.data.record import Suspect
from keras_capsmlc.data.request import ReadOptions
from keras_capsmlc.data.vocabulary.term_header import heading, understood
from keras_capsmlc.errors import InputError

_NUMBERED_PATH = re.compile(r"\s*(\d+|\w+://\S+?)(?: +[-:]|[.:)]) (.+)", re.DOTALL)
_SURE = {"label", "code", "id", "parent"}
_ALONE = {"label", "code", "id", "name", "term", "path"}


class TermGrid(NamedTuple):
    """A file's name, its header (empty if none is understood), and the rows below that.

    `given` has the `(role, column)` pairs that the user has settled.
    """

    name: str
    header: list[str]
    rows: list[GridRow]
    given: Sequence[tuple[str, str]] = ()


def read_grid(content: Content, options: ReadOptions, is_list: bool = False) -> TermGrid:
    """Reads a whole file.

    Args:
        content: The open file.
        options: Of these, `encoding`, `quoting`, `separator`, `sheet` and `path_separator` apply.
        is_list: Whether a line with no header above it is more likely one label than several.
    """
    pairs = [each.partition("=")[::2] for each in options.vocabulary_columns or ()] * is_list
    names = {plain_name(name) for _, path in pairs for name in path.split(">")} - {""}
    # With no header, each role stands for its column's name.
    header = [] if names else [role for role, _ in pairs]

    def score_of(cells: list[str], head: Sequence[GridRow]) -> int:
        if header:
            return 2 * (len(cells) == len(header))
        return 2 * (names <= {*map(plain_name, cells)}) if names else _score(cells, head)

    grid = _read(content, options, is_list, score_of)
    unused = {i for i, name in enumerate(grid.header) if heading(name).role in ("", "deprecated")}
    for number, cells in grid.rows:
        for place, cell in enumerate(cells):
            if isinstance(cell, Suspect) and place not in unused:
                raise InputError(
                    f"{grid.name}, row {number}: column {column_letters(place)} {cell.cause}."
                )
    if header:
        return TermGrid(grid.name, header, [(1, grid.header)] * bool(grid.header) + grid.rows)
    return _with_given(grid, pairs) if names else grid


def _read(content: Content, options: ReadOptions, is_list: bool, score_of: Score) -> TermGrid:
    name = content.name
    if not content.is_text:
        if content.suffix == "parquet":
            return _from_records(name, [fields for _, fields in parquet_fields(content)])
        with open_sheets(content) as sheets:
            # `--sheet` may be meant for the texts' workbook alone.
            wanted = options.sheet if options.sheet in sheets else None
            sheet = sheets[choose_sheet(sheets, name, wanted, score_of)]
            return _with_header(name, list(sheet_grid(sheet)), score_of)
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
    kind = "path" if _has_paths(filled, options) else "name" * any("://" in each for each in ids)
    if len(ids) == len(filled) and kind:
        return TermGrid(name, ["code", kind], [(n, list(m.groups())) for n, m in numbered if m])
    indents = [len(line) - len(line.lstrip(" ")) for _, line in filled]
    is_table = any(re.search('["\t;>]|,\\S', line) for _, line in filled)
    if not is_table and 0 in indents and sum(each > 1 for each in indents) * 4 >= len(indents):
        raise InputError(
            f"{name}: its lines are indented, as in an outline, which is not read. Write each "
            "as a path, such as 'Fiction > Fantasy'."
        )
    # `--separator` too may be meant for the texts alone.
    tried = (options, replace(options, separator=None))
    readings = (best_reading(filled[:HEADER_SEARCH_ROWS], each, score_of) for each in tried)
    separator, score, _ = max(readings, key=lambda reading: reading[1])
    if not score or (separator == ONE_COLUMN and not is_list):
        separator = _commonest_separator(filled, content.suffix, options, is_list)
    return _with_header(name, list(split_lines(filled, name, separator, options)), score_of)


def is_isolated(cells: list[str], rows: Sequence[GridRow]) -> bool:
    """Tells whether none of a row's cells occurs in any different row, as with a header."""
    filled = set(cells) - {""}
    return all(other == cells or filled.isdisjoint(other) for _, other in rows)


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


def _score(cells: list[str], head: Sequence[GridRow]) -> int:
    """A label can be called `name` or `children` too, so such words need more support."""
    if not (score := understood(cells)):
        return 0
    roles = {each.role for each in map(heading, cells) if not each.language}
    if score > 1 and roles & _SURE:
        return score
    return score * bool((sum(map(bool, cells)) > 1 or roles & _ALONE) and is_isolated(cells, head))


def _with_header(name: str, grid: list[GridRow], score_of: Score) -> TermGrid:
    filled = [row for row in grid if any(row[1])]
    margin = min((next(i for i, cell in enumerate(row) if cell) for _, row in filled), default=0)
    grid = [(number, cells[margin:]) for number, cells in filled]
    score, (_, header), below = split_header(grid, f"{name}, line", score_of)
    if not score:
        return TermGrid(name, [], grid)
    names = sorted(plain_name(cell) for cell in header if cell)
    rows = []
    for number, cells in below:
        if sorted(plain_name(cell) for cell in cells if cell) != names:
            rows.append((number, cells))
        elif any(plain_name(a) != plain_name(b) for a, b in zip(cells, header, strict=False)):
            raise InputError(
                f"{name}, line {number}: a second header, with the columns in another order. "
                "Put them in one order."
            )
    return TermGrid(name, header, rows)


def _with_given(grid: TermGrid, pairs: Sequence[tuple[str, str]]) -> TermGrid:
    """Finds the columns that the user has named. Levels, as in `label=a>b`, each get a row."""
    table = Header(grid.name, grid.header or next((cells for _, cells in grid.rows), []), [])
    paths = [(r, table.take_given("vocabulary_columns", path.split(">"))) for r, path in pairs]
    if len(levels := dict(paths).get("label", [])) < 2:
        return grid._replace(given=[(role, path[-1]) for role, path in paths])
    paths.append(("parent", levels[:-1]))
    rows = []
    for number, cells in grid.rows:
        row = dict(zip(grid.header, cells, strict=False))
        # A shorter path is about the lowest levels.
        for up in range(len(levels), 0, -1):
            found = [row.get(path[-up], "") if up <= len(path) else "" for _, path in paths]
            rows += [(number, found)] if row.get(levels[-up]) else []
    return TermGrid(grid.name, [role for role, _ in paths], rows)
