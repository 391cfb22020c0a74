"""What the readers say to the user. It quotes their files, so it is made safe for a terminal."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable, shortened

_Built = TypeVar("_Built")


def warn(message: str) -> None:
    """Warns of something that was left out, or that may have been read wrongly."""
    warnings.warn(printable(message), stacklevel=2)


def refuse_or_warn(is_loss: bool, message: str) -> None:
    """Refuses to leave out what may be the very texts or labels, and warns of anything else."""
    if is_loss:
        raise InputError(message)
    warn(message)


def listed(names: Iterable[str], most: int = 8) -> str:
    """Quotes the first few names, and counts the rest.

    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    names = list(names)
    shown = ", ".join(repr(shortened(name, 60)) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def built(kind: Callable[[Any], _Built], parts: Any, source_name: str) -> _Built:
    """Makes a hierarchy or a vocabulary of what was read, with errors that name the file."""
    try:
        return kind(parts)
    except InputError as error:
        raise InputError(f"{source_name}: {error}") from None
