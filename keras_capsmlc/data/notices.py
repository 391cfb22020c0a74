"""What the readers say to the user. It quotes their files, so it is made safe for a terminal."""

import warnings
from collections.abc import Iterable

from keras_capsmlc.support.printable import printable, shortened


def warn(message: str) -> None:
    """Warns of something that was left out, or that may have been read wrongly."""
    warnings.warn(printable(message), stacklevel=2)


def listed(names: Iterable[str], most: int = 8) -> str:
    """Quotes the first few names, and counts the rest.

    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    names = list(names)
    shown = ", ".join(repr(shortened(name, 60)) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
