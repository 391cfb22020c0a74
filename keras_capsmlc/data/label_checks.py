"""Warns of labels that look like what is left of a list that was not understood."""

import re
from collections.abc import Mapping

from keras_capsmlc.data.notices import listed, warn

_SYNTAX = re.compile(
    r"""__label__|^[\[{].*[\]}]$|^<.*>$|^(["']).*\1$|['"]\s*[,:]\s*['"]|^#(N/A|[A-Z/0]+[!?])$"""
    r"|^[“‘«„].*[”’»“]$|&(lt|gt|quot|amp|apos|#\d+)$"
)
_JOINERS = {" ": "space", "/": "/", "+": "+", "&": "&", "\t": "tab", "\\": "\\", ":": ":"}
_MISSING = {"NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NULL", "null", "\\N"}


def warn_of_missing(places: Mapping[str, str]) -> None:
    """Looks for what R, pandas and databases write in an empty cell.

    Args:
        places: Where each label was first met, of those that never stand beside another.
    """
    if found := [name for name in places if name in _MISSING]:
        warn(
            f"{places[found[0]]}: {listed(found)} is read as a label. If it marks a text that "
            "has none, empty those cells."
        )


def warn_of_syntax(places: Mapping[str, str], were_split: bool) -> None:
    """Looks for brackets, quotation marks and the like.

    Args:
        places: Where each label was first met.
        were_split: Whether the labels were cut out of strings, which may leave half a pair.
    """
    if odd := [name for name in places if _SYNTAX.search(name) or (were_split and _is_cut(name))]:
        warn(
            f"{places[odd[0]]}: brackets, quotation marks or codes are read as part of the labels "
            f"{listed(odd, 3)}. Write a list as ['a', 'b'] or a|b, or pass --label_separator."
        )


def warn_of_joined(places: Mapping[str, str]) -> None:
    """Looks for labels that are other labels joined, in a column that had no known separator."""
    for mark, flag in _JOINERS.items():
        joined = [
            label
            for label in places
            if len(parts := [part.strip() for part in label.split(mark)]) > 1
            and all(part in places for part in parts)
        ]
        # `Science Fiction` beside `Science` and `Fiction` is no such case.
        if len(joined) >= max(2, len(places) / 4):
            warn(
                f"{places[joined[0]]}: {listed(joined, 3)} are each read as one label. If they "
                f"are several, pass --label_separator={flag!r}."
            )
            return


def warn_of_binary(places: Mapping[str, str]) -> None:
    """Looks for a 0/1 column that was read as the names of two labels."""
    if 0 < len(places) <= 2 and all(re.fullmatch(r"[01](\.0)?", label) for label in places):
        warn(
            f"{next(iter(places.values()))}: the labels are called {listed(sorted(places))}. If 1 "
            "marks a text that has the column's label, pass the column as --indicator_columns."
        )


def _is_cut(label: str) -> bool:
    is_open = any(label.count(left) != label.count(right) for left, right in ("()", "[]", "{}"))
    # `12" vinyl` has one quotation mark, and `a) Other` one bracket.
    is_open &= not re.match(r"\w{1,2}\) ", label)
    has_loose_quote = label.count('"') % 2 and not re.search(r'\d"', label)
    return bool(is_open or has_loose_quote)
