"""Finds the header in a grid of cells, and names the cells below it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice

from keras_capsmlc.data.columns.own_columns import is_our_output, respelled, unguarded
from keras_capsmlc.data.columns.usual_names import USUAL, header_score, plain_name, unnamed
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.read_options import ReadContext, ReadOptions
from keras_capsmlc.data.record import Items, Numbered, Repeated, Shown, Table
from keras_capsmlc.errors import InputError

# A line or row number, and its cells. A blank line has no cells.
GridRow = tuple[int, list[str]]
# Counts the roles that a row names, given the rows around it. From 2, it is sure to be a header.
Score = Callable[[list[str], Sequence[GridRow]], int]

HEADER_SEARCH_ROWS = 30
BLANK = Shown("")
_NO_ROW = re.compile("|[-:]{6,}")  # Markdown rules its header off.
_LONGEST_USUAL_NAME = 20


def text_score(context: ReadContext) -> Score:
    """Returns the score for a table of texts. Given `--columns`, it counts on their number."""
    if columns := context.options.columns:
        return lambda cells, head: 2 if len(cells) == len(columns) else 0
    return lambda cells, head: header_score(cells, context)


def trimmed(grid: Iterable[GridRow]) -> list[GridRow]:
    """Returns the rows without the white space around their cells."""
    return [(number, [cell.strip() for cell in cells]) for number, cells in grid]


def find_header(head: Sequence[GridRow], score_of: Score) -> tuple[int, int]:
    """Returns the header's index among a grid's first `trimmed` rows, and its score.

    A record can hold a word such as `description` too. So a row that names one role is the
    header only if what is above it is narrower, as a title is, or is set off by a blank row.
    """
    widths = [0 if cells and cells[0].startswith("# ") else _filled(cells) for _, cells in head]
    found = None
    for index, (_, cells) in enumerate(head):
        score = score_of(cells, head)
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


def split_header(
    grid: Iterable[GridRow], place: str, score_of: Score, options: ReadOptions
) -> tuple[int, GridRow, Iterator[GridRow]]:
    """Returns the likeliest header's score, that header, and the rows below it."""
    grid = dropwhile(lambda row: not "".join(row[1]).strip(), grid)
    if not (head := trimmed(first := list(islice(grid, HEADER_SEARCH_ROWS)))):
        return 0, (0, []), grid
    index, score = find_header(head, score_of)
    number, cells = head[index]
    least = max(2, _filled(cells) * 3 / 4)
    records = [n for n, row in head[:index] if _filled(row) >= least and row[0][:2] != "# "]
    if records and not options.skip_above_header:
        raise InputError(
            f"{place} {records[0]}: this looks like a record, but the header is below it, at "
            f"{number}. Move that to the top or, if this is no record, pass --skip_above_header."
        )
    below = chain(first[index + 1 :], grid)
    return score, head[index], _without_headers(below, cells, place)


def grid_table(
    grid: Iterator[GridRow], name: str, context: ReadContext, sheet: str | None = None
) -> Table:
    """Returns the table of texts in a text file's grid, or in that of a workbook's `sheet`."""
    place, number = f"{name}, {'row' if sheet else 'line'}", 0
    if not (cells := list(context.options.columns or ())):
        _, (number, cells), grid = split_header(grid, place, text_score(context), context.options)
    width = max((i + 1 for i, cell in enumerate(cells) if cell), default=0)
    names = respelled([cell or unnamed(i) for i, cell in enumerate(cells[:width])])
    page = (sheet, number) if sheet and number else None
    records = _records(grid, names, place, bool(sheet))
    return Table(name, records, names, f"{place} {number or 1}", page=page)


def _records(grid: Iterable[GridRow], names: list[str], place: str, is_sheet: bool) -> Items:
    """A sheet's rows may be wider or narrower than its header, but a text file's may not."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    width, is_guarded = len(names), not is_sheet and is_our_output(names)
    for number, cells in grid:
        where, texts = f"{place} {number}", [cell.strip() for cell in cells]
        # In a table of one column, `""` is how an empty text differs from a blank line.
        if _NO_ROW.fullmatch("".join(texts)) and not width == len(texts) == 1:
            continue
        if not is_sheet and (len(cells) < width or any(texts[width:])):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {width}. Put quotes around any "
                "cell that holds the separator or a line break, or pass --separator."
            )
        cells = [*map(unguarded, cells)] if is_guarded else cells + [BLANK] * (width - len(cells))
        fields = Numbered(zip(names, cells, strict=False))
        fields.number = number
        for name in repeated:
            fields[name] = Repeated(cells[i] for i, other in enumerate(names) if other == name)
        fields.update((unnamed(i), cells[i]) for i in range(width, len(texts)) if texts[i])
        yield where, fields


def _without_headers(rows: Iterable[GridRow], header: list[str], place: str) -> Iterator[GridRow]:
    """Passes over the header where joining two files has left it again, and refuses another."""
    names, longest = [*map(plain_name, header)], max([_LONGEST_USUAL_NAME, *map(len, header)]) + 2
    known = USUAL.union(names)
    for number, cells in rows:
        found = [*map(plain_name, cells)] if max(map(len, cells), default=0) <= longest else []
        if len({*found} - {""}) < 2 or not known.issuperset(filter(None, found)):
            yield number, cells
        # A tagged file has further columns at its right.
        elif any(a != b and a and b for a, b in zip(found, names, strict=False)):
            raise InputError(
                f"{place} {number}: a second header, with other columns or in another order: "
                f"{listed(cells)}. Save each table as a file of its own."
            )
