"""Tells which character separates the labels in a column, and checks the pieces that it gives."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise

from keras_capsmlc.data.columns.paths import split_path
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.request import NONE, ReadOptions
from keras_capsmlc.errors import InputError

# In order of precedence: each is likelier than the one before it to be part of a name.
SEPARATORS = "|;\n,"
ANY = re.compile(f"[{SEPARATORS}#]")
# doccano's separator. The last of a run is the separator, so that `C##Go` holds `C#`.
_INNER_HASH = re.compile(r"(?<=\S)#(?=[^#\s])")
# A comma or a semicolon in it separates nothing: `sprain (diagnosis, therapy)` is one label.
_QUALIFIER = re.compile(r"(?<=[^\s,;]) \([^()]*\)")
_JOINERS = {" ": "space", "/": "/", "+": "+", "&": "&", "\t": "tab", "\\": "\\", ":": ":"}
_COMMAS = "、，；،"
_SYNTAX = re.compile(
    r"""__label__|^[\[{].*[\]}]$|^<.*>$|^(["']).*\1$|['"]\s*[,:]\s*['"]|^#(N/A|[A-Z/0]+[!?])$"""
    r"|^[“‘«„].*[”’»“]$|&(lt|gt|quot|amp|apos|#\d+)$|[:=] ?0?\.\d+$"
)
MISSING = {"NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NULL", "null", "\\N"}


def split(cell: str, separator: str) -> list[str]:
    """Returns the pieces of a cell that hold something."""
    pieces = _INNER_HASH.split(cell) if separator == "#" else cell.split(separator)
    if separator in (",", ";") and "(" in cell:
        pieces = re.findall(f"(?:{_QUALIFIER.pattern}|[^{separator}])+", cell)
    return [cell] if separator == NONE else [name for piece in pieces if (name := piece.strip())]


def first_separator(cells: Iterable[str]) -> str:
    """Returns the first of the separators that occurs in the cells, or else a comma."""
    text = _QUALIFIER.sub("", "\0".join(cells))
    return next((mark for mark in SEPARATORS if mark in text), ",")


def choose(counts: Counter[str], places: Mapping[str, str], options: ReadOptions) -> str:
    """Returns the one separator that holds for all the cells, given how often and where each is.

    Deciding for the whole column keeps `Mind, Body` whole when other cells show that `|`
    separates the labels.

    Raises:
        InputError: The cells give evidence for two readings.
    """
    if (separator := first_separator(places)) != ",":
        return separator
    # `food#price` may be one label, so `#` separates only if a part also stands alone.
    if any(x in places for cell in places if _is_hashed(cell) for x in split(cell, "#")):
        return "#"
    _check_commas(counts, places, options.path_separator)
    return separator


def check_cells(places: Mapping[str, str], separator: str, options: ReadOptions) -> None:
    """Refuses a label that may be a gap, syntax, or others joined, given where each cell is."""
    pieces = {x: where for cell, where in [*places.items()][::-1] for x in split(cell, separator)}
    # What stands beside the separator is shown to be one name.
    stated = {x for cell in places if cell not in pieces for x in split(cell, separator)}
    for name in sorted(MISSING.intersection(places) - stated) if not options.no_label else ():
        raise InputError(
            f"{places[name]}: {name!r} may be a label, or mark a text that has none. If it is a "
            f"label, pass --no_label=none or write [{name!r}]. If not, pass --no_label='{name}'."
        )
    if options.label_separator:
        return
    as_typed = f"--label_separator={separator if stated else NONE!r}"
    if odd := [piece for piece in pieces if is_syntax(piece) and piece not in MISSING][::-1]:
        raise InputError(
            f"{pieces[odd[0]]}: the labels {listed(odd, 3)} hold brackets, quotation marks or "
            f"codes. Write a list as ['a', 'b'] or a|b. If those are their names, pass {as_typed}."
        )
    for mark in (*SEPARATORS, "#", *_JOINERS, *_COMMAS):
        parts = {label: each for label in pieces if (each := split(label, mark))[1:]}
        whole = {*pieces, *(x for each in parts.values() for x in each if "_" in x and mark == " ")}
        test = any if mark in _COMMAS else all
        joined = [x for x in parts if x not in stated and test(part in whole for part in parts[x])]
        joined = [*filter(_is_hashed, parts)] if mark == "#" and not stated else joined
        # `Science Fiction` beside `Science` and `Fiction` is a name if many names hold a space.
        least = min(len(parts) / 2, max(2, len(pieces) / 4)) if mark in _JOINERS else 1
        if joined and len(joined) >= least:
            flag = "" if stated else f" or pass --label_separator={_JOINERS.get(mark, mark)!r}"
            raise InputError(
                f"{pieces[joined[-1]]}: {listed(joined[::-1], 3)} may each be several labels. If "
                f"so, write ['a', 'b']{flag}. If not, write ['a b'] or pass {as_typed}."
            )


def _is_hashed(cell: str) -> bool:
    return bool(_INNER_HASH.search(cell)) and "://" not in cell


def is_syntax(label: str) -> bool:
    """Tells a list that was not understood, or a piece that was cut out of brackets or quotes."""
    is_open = any(label.count(left) != label.count(right) for left, right in ("()", "[]", "{}"))
    # `12" vinyl` has one quotation mark, and `a) Other` and `:-)` one bracket.
    is_open &= not re.match(r"\w{1,2}\) |\W+$", label)
    has_loose_quote = label.count('"') % 2 and not re.search(r'\d"', label)
    return bool(is_open or has_loose_quote or _SYNTAX.search(label))


def _check_commas(counts: Counter[str], places: Mapping[str, str], mark: str | None) -> None:
    """Looks for a comma inside a name: it cuts a path, or parts what never occurs apart."""
    singles = Counter(x for cell in counts.elements() for x in split(cell, ","))
    pairs = Counter(pair for cell in counts.elements() for pair in pairwise(split(cell, ",")))
    paths = {piece: split_path(piece, mark) or (piece,) for piece in singles}
    roots = {paths[x][0] for cell in counts for x in split(cell, ",")[:1]}
    roots |= {path[0] for path in paths.values() if path[1:]}
    for a, b in (pair for pair in pairs if paths[pair[0]][1:] and paths[pair[1]][0] not in roots):
        raise InputError(
            f"{next(places[x] for x in places if a in x and b in x)}: after {a[:80]!r}, {b[:80]!r} "
            "may be a label or the end of a name. Pass --label_separator=',' or none."
        )
    for a, b in [(a, b) for (a, b), n in pairs.items() if singles[a] == singles[b] == n > 2][:1]:
        raise InputError(
            f"{next(places[x] for x in places if a in x)}: {a!r} and {b!r} never occur apart. If "
            "they are one label, pass --label_separator=none, and otherwise --label_separator=','."
        )
