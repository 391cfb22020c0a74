"""Which columns of a table hold what, and how a file was read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from keras_capsmlc.data.notices import listed
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable


@dataclass(frozen=True)
class Columns:
    """The roles of a table's columns, or of JSON keys.

    Args:
        text: The columns that are joined into the text.
        labels: The columns that give the labels.
        id: The column that identifies a record.
        ignored: All the others.
        indicators: Whether each label column is named after a label, and holds 0 or 1.
        levels: Whether the label columns are the levels of a hierarchy, from the top down.
    """

    text: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    id: str | None = None
    ignored: tuple[str, ...] = ()
    indicators: bool = False
    levels: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Returns the roles for JSON. `indicators` and `levels` appear only where they hold."""
        roles = {"text": [*self.text], "labels": [*self.labels], "id": self.id}
        kinds = {kind: True for kind in ("indicators", "levels") if getattr(self, kind)}
        return roles | {"ignored": [*self.ignored]} | kinds

    @classmethod
    def from_dict(cls, roles: Mapping[str, Any] | None) -> "Columns":
        """Undoes `to_dict`. What `roles` lacks is left empty."""
        roles = roles or {}
        lists = [roles.get(role) or [] for role in ("text", "labels", "ignored")]
        if not isinstance(roles.get("id") or "", str) or not all(
            isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
            for names in lists
        ):
            raise InputError(f"Expected lists of column names. Received: columns={roles!r:.200}")
        text, labels, ignored = map(tuple, lists)
        kinds = (bool(roles.get(kind)) for kind in ("indicators", "levels"))
        return cls(text, labels, roles.get("id"), ignored, *kinds)


@dataclass(frozen=True)
class Reading:
    """How one file was read. `str` gives it as a sentence.

    Args:
        source: The file's name, with the sheet's if it is a workbook.
        columns: For a table, `{"text": [...], "labels": [...], "id": ..., "ignored": [...]}`.
        layout: For any other file, its layout in words.

    Example:

    >>> print(Reading("a.csv", {"text": ["title"], "labels": ["tags"], "ignored": ["year"]}))
    a.csv: text from 'title'; labels from 'tags'; ignored 'year'.
    """

    source: str
    columns: dict[str, Any] | None = None
    layout: str = ""

    def __str__(self) -> str:
        if self.columns is None:
            return printable(f"{self.source}: read as {self.layout}.")
        found = Columns.from_dict(self.columns)
        kind = "the 0/1 columns " if found.indicators else "the levels " if found.levels else ""
        parts = {
            "text from ": found.text,
            f"labels from {kind}": found.labels,
            "id from ": [found.id] if found.id else [],
            "ignored ": found.ignored,
        }
        said = "; ".join(role + listed(names, 12) for role, names in parts.items() if names)
        return printable(f"{self.source}: {said}.")


OnRead = Callable[[Reading], object]


def without_repeats(on_read: OnRead | None) -> OnRead:
    """Passes on only the readings that take their text, labels or id from somewhere new."""
    said = set()

    def tell(reading: Reading) -> None:
        found = Columns.from_dict(reading.columns)
        if on_read and (key := (found.text, found.labels, found.id, reading.layout)) not in said:
            said.add(key)
            on_read(reading)

    return tell
