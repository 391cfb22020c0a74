"""Tells which character separates the labels in a column, and checks the pieces that it gives."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise

from keras_capsmlc.data.columns.paths import split_path
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.request import NONE, ReadOptions
from keras_capsmlc.errors import InputError

# In order of precedence: each is likelier than the one before it to be part of a name.
SEPARATORS = "|;\n,"
ANY = re.compile(f"[{SEPARATORS}#]")
# doccano's separator. The last of a run is the separator, so that `C##Go` holds `C#`.
_INNER_HASH = re.compile(r"(?<=\S)#(?=[^#\s])")
_JOINERS = {" ": "space", "/": "/", "+": "+", "&": "&", "\t": "tab", "\\": "\\", ":": ":"}
_COMMAS = "、，；،"
_SYNTAX = re.compile(
    r"""__label__|^[\[{].*[\]}]$|^<.*>$|^(["']).*\1$|['"]\s*[,:]\s*['"]|^#(N/A|[A-Z/0]+[!?])$"""
    r"|^[“‘«„].*[”’»“]$|&(lt|gt|quot|amp|apos|#\d+)$|[:=] ?0?\.\d+$"
)
_REPEATS = 3


def split(cell: str, separator: str) -> list[str]:
    """Returns the pieces of a cell that hold something."""
    pieces = _INNER_HASH.split(cell) if separator == "#" else cell.split(separator)
    return [name for piece in pieces if (name := piece.strip())]


def choose(cells: Iterable[tuple[str, str]], options: ReadOptions) -> str:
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
    if separator != ",":
        _refuse_mixed(places, separator)
        return separator
    # `food#price` may be one label, so `#` separates only if a part also stands alone.
    hashed = [cell for cell in places if _INNER_HASH.search(cell) and "://" not in cell]
    if any(part in places for cell in hashed for part in split(cell, "#")):
        return "#"
    if hashed and not any("," in cell for cell in places):
        warn(
            f"{places[hashed[0]]}: each is read as one label: {listed(hashed, 3)}. If '#' "
            "separates labels, pass --label_separator='#', and otherwise --label_separator=none."
        )
    _refuse_cut_paths(places, options.path_separator)
    _warn_of_fixed_pairs(places, counts)
    return separator


def check_pieces(places: Mapping[str, str], separator: str | None) -> None:
    """Refuses what came out of a column if it is syntax, or other labels joined.

    Args:
        places: Where each piece was first met.
        separator: The one that was chosen, if any cell needed one.
    """
    if odd := list(filter(is_syntax, places)):
        raise InputError(
            f"{places[odd[0]]}: the labels {listed(odd, 3)} hold brackets, quotation marks or "
            "codes. Write a list as ['a', 'b'] or a|b. If those are their names, pass "
            f"--label_separator={separator or NONE!r}."
        )
    for mark in () if separator else (*_JOINERS, *_COMMAS):
        parts = {label: split(label, mark) for label in places if mark in label}
        whole = {*places, *(x for each in parts.values() for x in each if "_" in x and mark == " ")}
        # `Science Fiction` beside `Science` and `Fiction` is not enough, unless it has a comma.
        test, least = (any, 1) if mark in _COMMAS else (all, max(2, len(places) / 4))
        joined = [x for x in parts if parts[x][1:] and test(part in whole for part in parts[x])]
        if len(joined) >= least:
            flag = _JOINERS.get(mark, mark)
            raise InputError(
                f"{places[joined[0]]}: {listed(joined, 3)} may each be several labels. If so, pass "
                f"--label_separator={flag!r}, and otherwise --label_separator=none."
            )


def is_syntax(label: str) -> bool:
    """Tells a list that was not understood, or a piece that was cut out of brackets or quotes."""
    is_open = any(label.count(left) != label.count(right) for left, right in ("()", "[]", "{}"))
    # `12" vinyl` has one quotation mark, and `a) Other` and `:-)` one bracket.
    is_open &= not re.match(r"\w{1,2}\) |\W+$", label)
    has_loose_quote = label.count('"') % 2 and not re.search(r'\d"', label)
    return bool(is_open or has_loose_quote or _SYNTAX.search(label))


def _refuse_mixed(places: dict[str, str], separator: str) -> None:
    names = {name for cell in places for name in split(cell, separator)}
    joined = {name for cell in places if separator in cell for name in split(cell, separator)}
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


def _refuse_cut_paths(places: dict[str, str], mark: str | None) -> None:
    paths = {x: [p for y in split(x, ",") if (p := split_path(y, mark))] for x in places}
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
        singles.update(dict.fromkeys(pieces := split(cell, ","), count))
        pairs.update(dict.fromkeys(pairwise(pieces), count))
    fixed = [(a, b) for (a, b), n in pairs.items() if singles[a] == singles[b] == n >= _REPEATS]
    for first, second in fixed[:1]:
        warn(
            f"{next(places[x] for x in places if first in x)}: {first!r} and {second!r} are read "
            "as two labels, but never occur apart. If they are one, pass --label_separator=none."
        )
