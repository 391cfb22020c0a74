"""Finds the header in a grid of cells, and reads the records below it."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from keras_capsmlc.data.columns import Fields, header_score, rows_from_fields
from keras_capsmlc.data.options import ReadOptions
from keras_capsmlc.data.record import Row
from keras_capsmlc.errors import InputError

# A line or row number, and its cells. A blank line has no cells.
GridRow = tuple[int, list[str]]

HEADER_SEARCH_ROWS = 30


def find_header(head: Sequence[GridRow], options: ReadOptions) -> tuple[int, int]:
    """Returns the header's index in `head`, and how many roles it names (see `header_score`).

    A record can hold a word such as `description` too. So a row that names one role is the
    header only if what is above it is narrower, as a title is, or is set off by a blank row.
    """
    widths = [0 if cells and cells[0].startswith("# ") else _filled(cells) for _, cells in head]
    found = None
    for index, (_, cells) in enumerate(head):
        score = header_score(cells, options)
        if score > 1:
            return index, score
        widest_above = max(widths[:index], default=0)
        is_set_off = index > 0 and not widths[index - 1] and sum(widths[:index]) <= 3
        is_plausible = widest_above < _filled(cells) or is_set_off
        # An earlier match gives way if it was a title of one cell above a wider table.
        if score and (is_plausible if found is None else widest_above == 1 < widths[index]):
            found = index
    if found is not None:
        return found, 1
    wanted = min(2, max(_filled(cells) for _, cells in head))
    return next(index for index, (_, cells) in enumerate(head) if _filled(cells) >= wanted), 0


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def read_table(
    grid: Iterable[GridRow], place: str, options: ReadOptions, labelled: bool, pad: bool = False
) -> Iterator[Row]:
    """Yields the rows below a grid's header.

    Args:
        grid: The cells, without the white space around them.
        place: What precedes a row's number in a message, such as `"books.csv, line"`.
        options: The user's choice of columns.
        labelled: Whether labels are wanted.
        pad: Whether a row may be wider or narrower than the header, as in a workbook.
    """
    grid = iter(grid)
    head = list(islice(grid, HEADER_SEARCH_ROWS))
    if not any(any(cells) for _, cells in head):
        head = list(islice((row for row in grid if any(row[1])), HEADER_SEARCH_ROWS))
    if not head:
        return
    index, _ = find_header(head, options)
    number, names = head[index]
    if sum(_filled(cells) >= max(2, _filled(names)) for _, cells in head[:index]) > 1:
        warnings.warn(
            f"{place} {number}: taken as the header, so the rows above it are not read. "
            "If they are records, move the header to the top.",
            stacklevel=2,
        )
    while not names[-1]:
        names = names[:-1]
    items = _fields(chain(head[index + 1 :], grid), names, place, pad)
    yield from rows_from_fields(items, options, labelled, (f"{place} {number}", names))


def _fields(
    grid: Iterable[GridRow], names: list[str], place: str, pad: bool
) -> Iterator[tuple[str, Fields]]:
    width = len(names)
    for number, cells in grid:
        # In a table of one column, `""` is how an empty text differs from a blank line.
        is_blank = not any(cells) and not (width == 1 and cells == [""])
        if is_blank or (width > 1 and cells[:width] == names):
            continue
        if pad:
            cells = cells + [""] * (width - len(cells))
        elif len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{place} {number}: {len(cells)} cells under a header of {width}. Put quotes "
                "around any cell that holds the separator or a line break, or pass --separator."
            )
        yield f"{place} {number}", dict(zip(names, cells, strict=False))
