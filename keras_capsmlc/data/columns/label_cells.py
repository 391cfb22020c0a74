"""Gathers what a record's label columns hold, for the parser of labels."""

import re
from collections.abc import Sequence
from typing import Any

from keras_capsmlc.data.columns.header import Fields, Repeated, filled
from keras_capsmlc.data.columns.own_columns import GUESSED, PREDICTED, Review, own_output, piped
from keras_capsmlc.data.columns.roles import holds_one_label
from keras_capsmlc.data.columns.usual_names import bookkeeping
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.record import Cells, ClassNumber, Levels, Marks, Suspect
from keras_capsmlc.data.request import Columns, ReadOptions
from keras_capsmlc.errors import InputError

UNREVIEWED = (
    "nobody has reviewed them. Correct 'predicted_labels', or write yes under 'reviewed', or pass "
    "--trust_unreviewed"
)
_SEVERAL_LABELS = re.compile(r"[|;\n]|^[\[({<'\"]|\(['\"\[]|^__label__")


class LabelCells:
    """Knows the label columns of one table, among all of its `names`."""

    def __init__(self, columns: Columns, names: Sequence[str], options: ReadOptions) -> None:
        self._columns, self._review = columns, Review(names)
        self._own = [name for name in columns.labels if name != PREDICTED]
        # With nothing else of ours beside it, a column that the user names is their own.
        is_named = options.label_column and own_output(names) == {PREDICTED}
        self._trusts = options.trust_unreviewed or is_named
        self._is_export = is_export = bool(bookkeeping(names))
        self._single = {name for name in self._own if is_export or holds_one_label(name)}
        self._has_warned = False

    def of(self, where: str, fields: Fields) -> tuple[object, str]:
        """Returns a record's labels, and why it is left out, if it is.

        A correction comes first, then the file's own labels, then a guess that was reviewed.
        """
        for name in self._columns.labels:
            if isinstance(value := fields.get(name), Suspect):
                raise InputError(f"{where}: {name!r} {value.cause}.")
        cell = self._own_cell(fields)
        if self._is_export and fields.get("annotation_id") in (None, "") and not cell:
            return None, "they are tasks with no annotation yet"
        if PREDICTED not in self._columns.labels:
            return cell, ""
        guess, is_done = fields.get(PREDICTED), self._review.is_done(fields)
        has_own = any(each != "[]" for each in filled(fields.get(name) for name in self._own))
        if has_own and not self._review.is_corrected(fields):
            may_be_meant = piped(guess) and (is_done or GUESSED not in self._review.columns)
            if may_be_meant and not self._has_warned and {*piped(cell)} != {*piped(guess)}:
                self._has_warned = True
                warn(
                    f"{where}: {listed(self._own)} is read, and {PREDICTED!r} only where that is "
                    f"empty or this was corrected. To read it, pass --label_column={PREDICTED}."
                )
            return cell, ""
        if not (is_done or self._trusts):
            return None, UNREVIEWED
        # The file's own labels may have another separator than ours.
        return piped(guess) if self._own and "|" in str(guess) else guess, ""

    def _own_cell(self, fields: Fields) -> object:
        if self._columns.indicators:
            return Marks({name: fields.get(name) for name in self._own})
        cells = Cells()
        for name in self._own:
            value = _named(fields.get(name))
            is_single = name in self._single or isinstance(value, Repeated)
            cells += [_one_label(cell) if is_single else cell for cell in filled([value])]
        if self._columns.levels:
            names = filled(getattr(v, "name", v) for v in map(fields.get, self._own))
            # With several labels in a cell, nothing says which is below which.
            if not any(isinstance(n, list | dict) or _SEVERAL_LABELS.search(str(n)) for n in names):
                return Levels(map(str, names))
        return cells[0] if len(cells) == 1 else cells


def _named(cell: Any) -> Any:
    items = cell if type(cell) is list else [cell]
    return [item.name for item in items] if {*map(type, items)} == {ClassNumber} else cell


def _one_label(cell: Any) -> object:
    """Keeps a name that holds a comma from being split."""
    is_name = isinstance(cell, str) and "," in cell and not _SEVERAL_LABELS.search(cell)
    return [cell] if is_name else cell
