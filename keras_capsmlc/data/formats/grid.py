"""Finds the header in a grid of cells, and reads the records below it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice

from keras_capsmlc.data.columns.header import Items, Repeated
from keras_capsmlc.data.columns.own_columns import is_our_output, respelled, unguarded
from keras_capsmlc.data.columns.usual_names import (
    USUAL,
    header_score,
    is_unnamed,
    plain_name,
    unnamed,
)
from keras_capsmlc.data.formats.fields import rows_from_fields
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.record import KeptCells, KeptFields, Original, Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

# A line or row number, and its cells. A blank line has no cells.
GridRow = tuple[int, list[str]]
# Counts the roles that a row names, given the rows around it. From 2, it is sure to be a header.
Score = Callable[[list[str], Sequence[GridRow]], int]

HEADER_SEARCH_ROWS = 30
_LONGEST_USUAL_NAME = 20


def text_score(request: Request) -> Score:
    """Returns the score for a table of texts. Given `--columns`, it counts on their number."""
    if columns := request.options.columns:
        return lambda cells, head: 2 * (len(cells) == len(columns))
    return lambda cells, head: header_score(cells, request)


def find_header(head: Sequence[GridRow], score_of: Score) -> tuple[int, int]:
    """Returns the header's index in `head`, and its score.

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


def read_table(
    grid: Iterable[GridRow], source: str, request: Request, sheet: str | None = None
) -> Iterator[Row]:
    """Yields the rows below a grid's header.

    Args:
        grid: The cells, without the white space around them.
        source: The name of the file or sheet.
        request: What is wanted of it.
        sheet: Its title in a workbook, whose rows may be wider or narrower than the header.
    """
    place = f"{source}, {'row' if sheet else 'line'}"
    if names := request.options.columns:
        number, cells, rows = 0, [*names], iter(grid)
    else:
        _, (number, cells), rows = split_header(grid, place, text_score(request))
    if any(cells):
        items = _fields(rows, _names(cells), place, (sheet, number) if sheet else None)
        yield from rows_from_fields(
            items, source, request, (f"{place} {number or 1}", _names(cells))
        )


def split_header(
    grid: Iterable[GridRow], place: str, score_of: Score
) -> tuple[int, GridRow, Iterator[GridRow]]:
    """Returns the likeliest header's score, that header, and the rows below it."""
    grid = dropwhile(lambda row: not any(row[1]), grid)
    if not (head := list(islice(grid, HEADER_SEARCH_ROWS))):
        return 0, (0, []), grid
    index, score = find_header(head, score_of)
    number, cells = head[index]
    if sum(_filled(above) >= max(2, _filled(cells)) for _, above in head[:index]) > 1:
        warn(
            f"{place} {number}: taken as the header, so the rows above it are not read. "
            "If they are records, move the header to the top."
        )
    return score, head[index], chain(head[index + 1 :], grid)


def _names(cells: list[str]) -> list[str]:
    width = max(place + 1 for place, cell in enumerate(cells) if cell)
    return respelled([cell or unnamed(place) for place, cell in enumerate(cells[:width])])


def _fields(
    grid: Iterable[GridRow], names: list[str], place: str, page: tuple[str, int] | None
) -> Items:
    spelled = {plain_name(name): name for name in names if not is_unnamed(name)}
    longest = max(_LONGEST_USUAL_NAME, *map(len, names))
    repeated = [name for name, count in Counter(names).items() if count > 1]
    is_guarded = not page and is_our_output(names)
    for number, row in grid:
        where, width = f"{place} {number}", len(names)
        cells = [unguarded(cell).strip() for cell in row] if is_guarded else row
        # In a table of one column, `""` is how an empty text differs from a blank line.
        if not any(cells) and not (width == 1 and cells == [""]):
            continue
        if width > 1 and max(map(len, cells)) <= longest and _is_header(cells, spelled):
            names = _second_header(cells, names, where)
            continue
        if page:
            cells = cells + [""] * (width - len(cells))
        elif len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {width}. Put quotes around any "
                "cell that holds the separator or a line break, or pass --separator."
            )
        fields = _by_name(cells, names, repeated)
        if isinstance(row, KeptCells):
            values = list(map(unguarded, row.values)) if is_guarded else row.values
            original = _by_name(values + [None] * (width - len(values)), names, repeated)
            fields = KeptFields(
                fields, Original(original, names, row.separator, None, page, number)
            )
        yield where, fields


def _by_name(cells: list, names: list[str], repeated: list[str]) -> dict[str, object]:
    fields: dict[str, object] = dict(zip(names, cells, strict=False))
    for name in repeated:
        fields[name] = Repeated(cells[i] for i, other in enumerate(names) if other == name)
    beyond = enumerate(cells[len(names) :], len(names))
    fields.update((unnamed(i), cell) for i, cell in beyond if cell not in ("", None))
    return fields


def _is_header(cells: list[str], spelled: dict[str, str]) -> bool:
    """Tells a row that is nothing but column names, as joining two files leaves."""
    names = [plain_name(cell) for cell in cells if cell]
    if not all(name in spelled or name in USUAL for name in names):
        return False
    return set(names) == spelled.keys() or len(set(names)) > 1


def _second_header(cells: list[str], names: list[str], where: str) -> list[str]:
    """Returns the names in their new order."""
    new = _names(cells)
    new += names[len(new) :] if is_our_output(names) else []  # Only the first has our columns.
    spelled = {plain_name(name): name for name in names}
    old, now = ([plain_name(n) for n in each if not is_unnamed(n)] for each in (names, new))
    if sorted(old) != sorted(now):
        raise InputError(
            f"{where}: a second header, with other columns: {listed(new)}. Save each table as a "
            "file, and give each as --data."
        )
    return names if new == names else [spelled.get(plain_name(name), name) for name in new]
