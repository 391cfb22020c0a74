"""CSV and TSV, with any usual separator."""

import csv
import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.formats.grid import (
    HEADER_SEARCH_ROWS,
    GridRow,
    Score,
    find_header,
    read_table,
    text_score,
)
from keras_capsmlc.data.opening import Lines
from keras_capsmlc.data.record import KeptCells, Row
from keras_capsmlc.data.request import NONE, STANDARD, ReadOptions, Request
from keras_capsmlc.errors import InputError

SEPARATORS = "\t;,|"
# A character that no text holds, so that the commas in a table of one column stay text.
ONE_COLUMN = "\x1f"
EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


def read_delimited(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of a CSV or TSV file."""
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    separator = request.options.separator
    if head and (hint := EXCEL_HINT.fullmatch(head[0][1])):
        separator, head = separator or hint[1], head[1:]
    separator = separator or best_reading(head, request.options, text_score(request))[0]
    grid = split_lines(chain(head, lines), name, separator, request.options, request.whole)
    return read_table(grid, name, request)


def has_header(head: Sequence[tuple[int, str]], request: Request) -> bool:
    """Tells whether lines open a table, as opposed to prose that holds a column's usual name."""
    _, score, grid = best_reading(head, request.options, text_score(request))
    if not score:
        return False
    number, names = grid[0]
    # Prose puts a space after its commas, and a capital at its start alone.
    is_spaced = bool(re.search(r"[,;] ", dict(head)[number]))
    is_sentence = names[0].istitle() and len(names) > 1 and all(map(str.islower, names[1:]))
    if score > 1:
        return request.labelled or not (is_sentence and (is_spaced or number > 1))
    is_prose = is_spaced or is_sentence or any(len(name.split()) > 3 for name in names)
    is_even = len({len(cells) for _, cells in grid if any(cells)}) == 1 and len(grid) > 1
    return len(names) > 1 and (request.labelled or (is_even and not is_prose))


def split_lines(
    lines: Iterable[tuple[int, str]],
    name: str,
    separator: str,
    options: ReadOptions,
    whole: bool = False,
) -> Iterator[GridRow]:
    """Yields each record's first line number and its cells: `KeptCells`, if `whole`."""
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_CHARACTERS))
    pending: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        size = quotes = 0
        for number, line in lines:
            size = size + len(line) if pending else len(line)
            quotes = line.count('"') + (quotes if pending else 0)
            pending.append((number, line))
            if size > limits.MAX_RECORD_CHARACTERS:
                raise limits.record_too_long(f"{name}, line {pending[0][0]}")
            trimmed = line.rstrip(" \n")  # Spaces may follow a closing mark.
            yield trimmed + "\n" if trimmed.endswith('"') and quotes % 2 == 0 else line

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
        if len(pending) > 1 and options.quoting is None:
            _check_swallowed(pending, len(cells), separator, name)
        number, line = pending[0]
        trimmed = [] if line.isspace() else [cell.strip() for cell in cells]
        if whole:
            spaced = _with_spaces(pending, separator, reader.dialect.quoting)
            is_same = [cell.strip() for cell in spaced] == trimmed
            trimmed = KeptCells(trimmed, spaced if is_same else cells, separator)
        yield number, trimmed


def _with_spaces(lines: Sequence[tuple[int, str]], separator: str, quoting: Any) -> list[str]:
    """Splits one record again, and keeps the spaces that open its cells."""
    return next(csv.reader((line for _, line in lines), delimiter=separator, quoting=quoting), [])


def _try_separator(
    head: Sequence[tuple[int, str]], separator: str, options: ReadOptions
) -> list[GridRow]:
    """Splits a file's first lines, with no complaint if the separator is wrong."""
    grid: list[GridRow] = []
    trusting = dataclasses.replace(options, quoting=options.quoting or STANDARD)
    with suppress(InputError):  # The head may also end in the middle of a quoted cell.
        grid.extend(split_lines(head, "", separator, trusting))
    return grid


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
    head: Sequence[tuple[int, str]], options: ReadOptions, score_of: Score
) -> tuple[str, int, list[GridRow]]:
    """Returns the separator that gives the best header, its score, and the grid from there."""
    readings = []
    for separator in options.separator or ONE_COLUMN + SEPARATORS:
        if grid := _try_separator(head, separator, options):
            index, score = find_header(grid, score_of)
            names = grid[index][1]
            # `text,` has one name under any separator, but only the comma fits the rows.
            width = len(names) if separator == ONE_COLUMN or len(names) > 1 else 0
            fitting = sum(len(cells) == len(names) > 1 for _, cells in grid[index:])
            readings.append(((score, fitting, width), separator, grid[index:]))
    if not readings:
        return options.separator or ",", 0, []
    rank, separator, grid = max(readings, key=lambda reading: reading[0])
    return separator, rank[0], grid
