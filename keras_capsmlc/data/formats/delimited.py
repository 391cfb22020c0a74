"""CSV and TSV, with any usual separator."""

import csv
import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from more_itertools import spy

from keras_capsmlc.data import limits
from keras_capsmlc.data.formats import grid as grids
from keras_capsmlc.data.input_file import Lines
from keras_capsmlc.data.read_options import NONE, STANDARD, ReadContext, ReadOptions
from keras_capsmlc.data.record import Table
from keras_capsmlc.errors import InputError

SEPARATORS = "\t;,|"
# A character that no text holds, so that the commas in a table of one column stay text.
ONE_COLUMN = "\x1f"


def delimited_table(lines: Lines, name: str, context: ReadContext) -> Table:
    """Returns the table in a CSV or TSV file."""
    head, lines = spy(lines, grids.HEADER_SEARCH_ROWS)
    separator = best_reading(head, context.options, grids.text_score(context))[0]
    grid = split_lines(lines, name, separator, context.options)
    return grids.grid_table(grid, name, context)._replace(separator=separator)


def has_header(head: Sequence[tuple[int, str]], context: ReadContext) -> bool:
    """Tells whether lines open a table, as opposed to prose that holds a column's usual name."""
    _, score, grid = best_reading(head, context.options, grids.text_score(context))
    if not score:
        return False
    number, names = grid[0]
    # Prose puts a space after its commas, and a capital at its start alone.
    is_spaced = bool(re.search(r"[,;] ", dict(head)[number]))
    is_sentence = names[0].istitle() and len(names) > 1 and all(map(str.islower, names[1:]))
    if score > 1:
        return context.labelled or not (is_sentence and (is_spaced or number > 1))
    is_prose = is_spaced or is_sentence or any(len(name.split()) > 3 for name in names)
    is_even = len({len(cells) for _, cells in grid if any(cells)}) == 1 and len(grid) > 1
    return len(names) > 1 and (context.labelled or (is_even and not is_prose))


def split_lines(
    lines: Iterable[tuple[int, str]], name: str, separator: str, options: ReadOptions
) -> Iterator[grids.GridRow]:
    """Yields each record's first line number and its cells."""
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD.most))
    pending: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        size = quotes = 0
        for number, line in lines:
            size = size + len(line) if pending else len(line)
            quotes = line.count('"') + (quotes if pending else 0)
            pending.append((number, line))
            if len(pending) > 1:
                limits.RECORD.check(size, f"{name}, line {pending[0][0]}")
            closed = line.rstrip(" \n")  # Spaces may follow a closing mark.
            yield closed + "\n" if closed.endswith('"') and quotes % 2 == 0 else line

    quoting: Any = csv.QUOTE_NONE if options.quoting == NONE else csv.QUOTE_MINIMAL
    split = functools.partial(csv.reader, delimiter=separator, quoting=quoting)
    reader = split(feed(), skipinitialspace=separator != " ", strict=True)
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
            cells = pending[0][1].rstrip("\n").split(separator)
        if len(pending) > 1 and options.quoting is None:
            _check_swallowed(pending, len(cells), separator, name)
        number, line = pending[0]
        # The spaces that open a cell are kept, unless they come before a quotation mark.
        if pending[1:] or f"{separator} " in separator + '"'.join(line.split('"')[::2]):
            spaced = next(split(line for _, line in pending), [])
            cells = spaced if [*map(str.strip, spaced)] == [*map(str.strip, cells)] else cells
        yield number, [] if line.isspace() else cells


def _check_swallowed(
    lines: Sequence[tuple[int, str]], width: int, separator: str, name: str
) -> None:
    """Looks for rows that have become one cell, between two stray quotation marks."""
    filled = [line for _, line in lines if line.strip()]
    if width < 2 or any(line.count(separator) != width - 1 for line in filled):
        return
    # A text of several lines may well have a comma in each, but then with a space after it.
    if separator == "\t" or not any(f"{separator} " in line for line in filled):
        raise InputError(
            f"{name}, line {lines[0][0]}: a quotation mark makes one cell of lines {lines[0][0]} "
            f"to {lines[-1][0]}, though each looks like a row. If they are rows, pass "
            f"--quoting=none, and otherwise --quoting={STANDARD}."
        )


def best_reading(
    head: Sequence[tuple[int, str]], options: ReadOptions, score_of: grids.Score
) -> tuple[str, int, list[grids.GridRow]]:
    """Returns the separator that gives the best header, its score, and the grid from there."""
    readings = []
    trusting = dataclasses.replace(options, quoting=options.quoting or STANDARD)
    for separator in options.separator or ONE_COLUMN + SEPARATORS:
        grid: list[grids.GridRow] = []
        with suppress(InputError):  # The separator is wrong, or the head ends in a quoted cell.
            grid.extend(split_lines(head, "", separator, trusting))
        if grid := grids.trimmed(grid):
            index, score = grids.find_header(grid, score_of)
            names = grid[index][1]
            # `text,` has one name under any separator, but only the comma fits the rows.
            width = len(names) if separator == ONE_COLUMN or len(names) > 1 else 0
            fitting = sum(len(cells) == len(names) > 1 for _, cells in grid[index:])
            readings.append(((score, fitting, width), separator, grid[index:]))
    if not readings:
        return options.separator or ",", 0, []
    rank, separator, grid = max(readings, key=lambda reading: reading[0])
    return separator, rank[0], grid
