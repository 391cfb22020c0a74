"""The cells of a 0/1 column, and vectors of them."""

import re
from collections.abc import Sequence
from contextlib import suppress

_MARKS = dict.fromkeys(["1", "true", "yes", "y", "x", "wahr", "vrai", "✓", "✔", "✔️", "✅"], True)
_MARKS |= dict.fromkeys(["0", "false", "no", "n", "", "falsch", "faux"], False)
_BIT = re.compile(r"[01](\.0*)?|true|false", re.IGNORECASE)
_SHARE = re.compile(r"0?\.\d+")


def as_mark(value: object) -> bool | None:
    """Reads a cell of a 0/1 column. Returns `None` for a value that is neither yes nor no."""
    text = "" if value is None else str(value).strip().lower()
    if text in _MARKS:
        return _MARKS[text]
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    return None


def is_vector(items: Sequence[object], or_scores: bool = False) -> bool:
    """Tells whether there are several items, and each is 0 or 1 or, if allowed, in between."""
    texts = (str(item).strip() for item in items)
    return len(items) > 1 and all(
        _BIT.fullmatch(text) or (or_scores and _SHARE.fullmatch(text)) for text in texts
    )
