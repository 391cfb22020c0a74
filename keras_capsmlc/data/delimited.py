"""CSV and TSV, with any usual separator."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from keras_capsmlc.data import limits
from keras_capsmlc.data.options import NONE, ReadOptions
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.source import Lines
from keras_capsmlc.data.tables import HEADER_SEARCH_ROWS, GridRow, find_header, read_table
from keras_capsmlc.errors import InputError

SEPARATORS = "\t;,|"
# A character that no text holds, so that the commas in a table of one column stay text.
ONE_COLUMN = "\x1f"
EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


def read_delimited(lines: Lines, name: str, options: ReadOptions, labelled: bool) -> Iterator[Row]:
    """Yields the rows of a CSV or TSV file."""
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    separator = options.separator
    if head and (hint := EXCEL_HINT.fullmatch(head[0][1])):
        separator, head = separator or hint[1], head[1:]
    separator = separator or _best_reading(head, options)[0]
    grid = split_lines(chain(head, lines), name, separator, options)
    return read_table(grid, f"{name}, line", options, labelled)


def has_header(head: Sequence[tuple[int, str]], options: ReadOptions, labelled: bool) -> bool:
    """Tells whether lines open a table, as opposed to prose that holds a column's usual name."""
    _, score, grid = _best_reading(head, options)
    if not score or score > 1:
        return bool(score)
    widths = {len(cells) for _, cells in grid if any(cells)}
    is_terse = all(len(cell.split()) <= 3 for cell in grid[0][1])
    return len(grid[0][1]) > 1 and (labelled or (len(widths) == 1 and len(grid) > 1 and is_terse))


def split_lines(
    lines: Iterable[tuple[int, str]], name: str, separator: str, options: ReadOptions
) -> Iterator[GridRow]:
    """Yields each record's first line number and its cells."""
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_CHARACTERS))
    pending: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        size = 0
        for number, line in lines:
            size = size + len(line) if pending else len(line)
            pending.append((number, line))
            if size > limits.MAX_RECORD_CHARACTERS:
                raise limits.record_too_long(f"{name}, line {pending[0][0]}")
            trimmed = line.rstrip(" \n")
            yield trimmed + "\n" if trimmed.endswith('"') else line

    reader = csv.reader(
        feed(),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if options.quoting == NONE else csv.QUOTE_MINIMAL,
        skipinitialspace=separator != " ",
        strict=True,
    )
    while True:
        pending.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # TSV is mostly written with no quoting, so `"Yes", she said` is a whole cell.
            if len(pending) > 1 or separator not in ("\t", ONE_COLUMN):
                raise InputError(
                    f"{name}, line {pending[0][0]}: a quotation mark opens a cell but does not "
                    'close it. Double the marks inside a quoted cell (""), or pass --quoting=none.'
                ) from None
            cells = pending[0][1].split(separator)
        number, line = pending[0]
        yield number, [] if line.isspace() else [cell.strip() for cell in cells]


def _best_reading(
    head: Sequence[tuple[int, str]], options: ReadOptions
) -> tuple[str, int, list[GridRow]]:
    """Returns the separator that gives the best header, its score, and the grid from there."""
    readings = []
    for separator in options.separator or ONE_COLUMN + SEPARATORS:
        grid: list[GridRow] = []
        with suppress(InputError):  # The head may end in the middle of a quoted cell.
            grid.extend(split_lines(head, "", separator, options))
        if grid:
            index, score = find_header(grid, options)
            names = grid[index][1]
            # `text,` has one name under any separator, but only the comma fits the rows.
            width = len(names) if separator == ONE_COLUMN or len(names) > 1 else 0
            fitting = sum(len(cells) == len(names) > 1 for _, cells in grid[index:])
            readings.append(((score, fitting, width), separator, grid[index:]))
    if not readings:
        return options.separator or ",", 0, []
    rank, separator, grid = max(readings, key=lambda reading: reading[0])
    return separator, rank[0], grid
