"""Tells which character separates the labels in a column of cells."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from keras_capsmlc.data.columns.paths import split_path
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.errors import InputError

# In order of precedence: each is likelier than the one before it to be part of a name.
SEPARATORS = "|;\n,"
# doccano's separator. The last of a run is the separator, so that `C##Go` holds `C#`.
HASH = "#"
_INNER_HASH = re.compile(r"(?<=\S)#(?=[^#\s])")
_ENOUGH_REPEATS = 3


def split_labels(cell: str, separator: str) -> list[str]:
    """Splits a cell at a separator."""
    return _INNER_HASH.split(cell) if separator == HASH else cell.split(separator)


def choose_separator(cells: Iterable[tuple[str, str]], path_separator: str | None) -> str:
    """Returns the one separator that holds for all of the `(where, cell)` pairs.

    Deciding for the whole column keeps `Mind, Body` whole when other cells show that `|`
    separates the labels.

    Raises:
        InputError: The cells give evidence for two readings.
    """
    places: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for where, cell in cells:
        places.setdefault(cell, where)
        counts[cell] += 1
    separator = next((mark for mark in SEPARATORS if any(mark in cell for cell in places)), ",")
    if separator == "," and _is_hashed(places):
        return HASH
    if separator == ",":
        _refuse_cut_paths(places, path_separator)
        _warn_of_fixed_pairs(places, counts)
    else:
        _refuse_mixed(places, separator)
    return separator


def _is_hashed(places: dict[str, str]) -> bool:
    """`food#price` may be one label, so `#` separates only if a part also stands alone."""
    hashed = [cell for cell in places if _INNER_HASH.search(cell) and "://" not in cell]
    if any(part in places for cell in hashed for part in _INNER_HASH.split(cell)):
        return True
    if hashed and not any("," in cell for cell in places):
        warn(
            f"{places[hashed[0]]}: each is read as one label: {listed(hashed, 3)}. If '#' "
            "separates labels, pass --label_separator='#', and otherwise --label_separator=none."
        )
    return False


def _pieces(cell: str, separator: str) -> list[str]:
    return [piece.strip() for piece in cell.split(separator) if piece.strip()]


def _refuse_mixed(places: dict[str, str], separator: str) -> None:
    names = {name for cell in places for name in _pieces(cell, separator)}
    joined = {name for cell in places if separator in cell for name in _pieces(cell, separator)}
    for cell, where in places.items():
        if separator in cell or cell in joined:
            continue
        parts = [part.strip() for part in re.split(f"[{re.escape(SEPARATORS)}]", cell)]
        if len(parts) > 1 and names.issuperset(parts):
            raise InputError(
                f"{where}: {cell[:80]!r} may be one label or several, because other rows "
                f"separate labels with {separator!r}. Use one separator throughout or, if it is "
                f"one label, pass --label_separator={separator!r}."
            )


def _refuse_cut_paths(places: dict[str, str], path_separator: str | None) -> None:
    paths = {
        cell: [path for piece in _pieces(cell, ",") if (path := split_path(piece, path_separator))]
        for cell in places
    }
    roots = {row[0][0] for row in paths.values() if row}
    roots |= {path[0] for row in paths.values() for path in row if len(path) > 1}
    for cell, row in paths.items():
        for before, after in pairwise(row):
            if len(before) > 1 and after[0] not in roots:
                raise InputError(
                    f"{places[cell]}: in {cell[:80]!r}, {after[0]!r} may be a label or the end "
                    "of a name. Pass --label_separator=',' if commas separate labels, or "
                    "--label_separator=none if they do not."
                )


def _warn_of_fixed_pairs(places: dict[str, str], counts: Counter[str]) -> None:
    singles: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for cell, count in counts.items():
        pieces = _pieces(cell, ",")
        singles.update(dict.fromkeys(pieces, count))
        pairs.update(dict.fromkeys(pairwise(pieces), count))
    for cell, where in places.items():
        for first, second in pairwise(_pieces(cell, ",")):
            if singles[first] == singles[second] == pairs[first, second] >= _ENOUGH_REPEATS:
                warn(
                    f"{where}: {first!r} and {second!r} are read as two labels, but never occur "
                    "apart. If the comma is part of a name, pass --label_separator=none."
                )
                return
