"""Reads a hierarchy: pairs, a parent followed by its children, or paths."""

import re
from collections.abc import Iterable, Sequence

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns import plain_name
from keras_capsmlc.data.delimited import split_lines
from keras_capsmlc.data.options import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.paths import LabelPath, edges_from_paths, split_path
from keras_capsmlc.data.source import PathLike, Source
from keras_capsmlc.data.tables import HEADER_SEARCH_ROWS, GridRow
from keras_capsmlc.data.workbook import open_sheets, sheet_grid
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy

_PARENT = re.compile(r"(parent|broader)s?(label|name|id|category)?")
_CHILD = re.compile(r"(child|children|narrower)(label|name|id|category)?\d*")
_NODE = re.compile(r"label|name|id|category|tag|topic")
_LEVEL = re.compile(r"level\d+|l\d|(sub)*(category|genre|topic)\d*")
_RCV1_ROOT = "Root"


def read_hierarchy(path: PathLike, options: ReadOptions = DEFAULT_OPTIONS) -> Hierarchy:
    """Reads a hierarchy from a text file or from the first sheet of a workbook.

    Each line is a parent followed by one or more children, or a path such as `A > B > C`.
    A header may name the columns `parent` and `child`, in either order, or name levels.

    Args:
        path: The file, or `"-"` for standard input.
        options: Of these, `encoding`, `quoting` and `path_separator` apply.

    Raises:
        InputError: The file cannot be read, has no edges, or has a cycle.
    """
    source = Source(path)
    edges: list[tuple[str, str]] = []
    paths: list[LabelPath] = []
    rows, has_levels = _apply_header(_grid(source, options))
    for number, cells in rows:
        if any(len(cell) > limits.MAX_LABEL_CHARACTERS for cell in cells):
            where, limit = f"{source.name}, line {number}", limits.MAX_LABEL_CHARACTERS
            raise limits.exceeded(where, "characters in a label", limit, "Is this a hierarchy?")
        names = [split_path(cell, options.path_separator) for cell in cells]
        if not names[0] and any(names):
            raise InputError(f"{source.name}, line {number}: no parent. Repeat it on every line.")
        if has_levels:
            paths.append(tuple(dict.fromkeys(name for cell in names for name in cell)))
        elif names[0]:
            paths += [cell for cell in names if len(cell) > 1]
            edges += [(names[0][-1], child[-1]) for child in names[1:] if child]
    # RCV1's taxonomy hangs its top level from a `Root` that is no label.
    if edges and edges[0][0] == _RCV1_ROOT and all(child != _RCV1_ROOT for _, child in edges):
        edges = [edge for edge in edges if edge[0] != _RCV1_ROOT]
    elif not edges and not any(len(path) > 1 for path in paths):
        raise InputError(
            f"{source.name}: no parent has a child. Write 'parent<TAB>child', 'parent,child' or "
            "'Parent > Child' on each line, or pass --path_separator."
        )
    return build_hierarchy(edges + edges_from_paths(paths, source.name), source.name)


def build_hierarchy(edges: Iterable[tuple[str, str]], source_name: str) -> Hierarchy:
    """Returns the hierarchy of `edges`. An error names where they came from."""
    try:
        return Hierarchy(edges)
    except InputError as error:
        raise InputError(f"{source_name}: {error}") from None


def _grid(source: Source, options: ReadOptions) -> list[GridRow]:
    with source.open() as content:
        if content.suffix in ("json", "jsonl", "yaml", "yml", "xml", "parquet"):
            raise InputError(
                f"{source.name}: a hierarchy cannot be read from {content.suffix}. "
                "Write 'parent<TAB>child' on each line of a text file."
            )
        if content.suffix == "xlsx" and not content.is_text:
            with open_sheets(content) as sheets:
                grid = list(sheet_grid(next(iter(sheets.values()))))
        else:
            lines = [
                (number, line)
                for number, line in content.lines(options.encoding)
                if line.strip() and not line.startswith(("# ", "sep="))
            ]
            separator = _separator([line for _, line in lines], content.suffix, options)
            grid = list(split_lines(lines, source.name, separator, options))
    grid = [row for row in grid if any(row[1])]
    margin = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in grid), default=0)
    return [(number, cells[margin:]) for number, cells in grid]


def _separator(lines: Sequence[str], suffix: str, options: ReadOptions) -> str:
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;,|"}
    best = max(counts, key=counts.__getitem__)
    # Names hold commas far more often than tabs, so tabs need not be the commonest.
    if counts["\t"] * 2 >= counts[best]:
        return "\t"
    has_paths = any(len(split_path(line, options.path_separator)) > 1 for line in lines)
    # In a list of paths, a comma is part of a name unless it makes a column on every line.
    is_table = suffix == "csv" and counts[best] == len(lines)
    return "\t" if has_paths and not is_table else best


def _apply_header(grid: list[GridRow]) -> tuple[list[GridRow], bool]:
    """Returns the rows below any header, parent first, and whether the columns are levels."""
    for index, (_, cells) in enumerate(grid[:HEADER_SEARCH_ROWS]):
        names = [plain_name(cell) for cell in cells]
        parents, children, nodes, levels = (
            [column for column, name in enumerate(names) if pattern.fullmatch(name)]
            for pattern in (_PARENT, _CHILD, _NODE, _LEVEL)
        )
        body = grid[index + 1 :]
        if parents and (children or nodes):
            columns = parents[:1] + (children or nodes[-1:])
            # Further children may run on to the right of the last column.
            rest = len(names) if not any(names[columns[-1] + 1 :]) else None
            # Under such a header, a line with a name and no parent declares a root.
            rows = _select(body, columns, rest)
            return [row for row in rows if sum(map(bool, row[1])) > 1], False
        if len(levels) > 1 and index == _first_wide_row(grid):
            return _select(body, sorted(levels, key=lambda c: _level_order(names[c])), None), True
    return grid, False


def _first_wide_row(grid: list[GridRow]) -> int:
    return next(index for index, (_, cells) in enumerate(grid) if sum(map(bool, cells)) > 1)


def _level_order(name: str) -> tuple[int, int]:
    return name.count("sub"), int(re.sub(r"\D", "", name) or 0)


def _select(grid: list[GridRow], columns: list[int], rest: int | None) -> list[GridRow]:
    rows = []
    for number, cells in grid:
        chosen = [cells[column] if column < len(cells) else "" for column in columns]
        rows.append((number, chosen + (cells[rest:] if rest else [])))
    return rows
