"""One text with its labels, before and after the labels are parsed."""

from dataclasses import dataclass
from typing import NamedTuple

from keras_capsmlc.data.original import Original

RecordId = str | int | float | None


@dataclass(frozen=True, slots=True)
class Record:
    """A text and what its file says about it.

    Args:
        text: The text, without the white space around it.
        labels: Its distinct label names, in the file's order.
        id: Its identifier, or `None` if the file gives none. A JSON number stays a number.
    """

    text: str
    labels: tuple[str, ...] = ()
    id: RecordId = None


class Row(NamedTuple):
    """What each format's reader yields. `labels` is the cell as found: a string, a list, ..."""

    where: str
    text: str
    labels: object = None
    id: RecordId = None
    original: Original | None = None


class Cells(list):
    """The cells of several label columns, each of which may hold any number of labels."""


class Levels(tuple):
    """The names on one path of a hierarchy, from the top down."""


class Marks(dict):
    """For each label, whether a text has it: 1 or 0, yes or no."""
