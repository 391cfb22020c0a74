"""Users' text, made safe to show."""

import re
from collections.abc import Mapping, Sequence

_BREAKS = re.compile("[\t-\r\x1c-\x1f\x85\u2028\u2029]")
# Controls drive a terminal, direction overrides reorder their neighbours, and a lone surrogate
# cannot be encoded. Joiners stay, since Persian and emoji are spelled with them.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` on one line and of the same length, with U+FFFD for each control character."""
    return UNSAFE.sub("\ufffd", _BREAKS.sub(" ", text))


def shortened(text: str, length: int) -> str:
    """`text` in at most `length` characters, ending in an ellipsis if it was cut."""
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def beside(label: str, names: Mapping[str, str]) -> str:
    """A label as the data spells it and then, if it has one, its name in brackets."""
    return f"{label} ({names[label]})" if label in names else label


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first column is set to the left, and whose others are set to the right."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    )


def percent(value: float | None) -> str:
    """A fraction in percent, with one decimal."""
    return "-" if value is None else f"{100 * value:.1f}"


def signed(change: float | None) -> str:
    """A change between two fractions, in points."""
    return "-" if change is None else f"{100 * change:+z.1f}"
