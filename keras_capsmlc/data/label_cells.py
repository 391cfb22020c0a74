"""Gathers what a record's label columns hold, for the parser of labels."""

import re
from collections.abc import Sequence
from typing import Any

from keras_capsmlc.data import label_studio
from keras_capsmlc.data.columns import Columns
from keras_capsmlc.data.header import Fields, Repeated, filled
from keras_capsmlc.data.label_columns import holds_one_label
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.record import Cells, Levels, Marks
from keras_capsmlc.data.usual_names import PREDICTED

_SEVERAL_LABELS = re.compile(r"[|;\n]|^[\[({<'\"]|\(['\"\[]|^__label__")


class LabelCells:
    """Knows the label columns of one table, among all of its `names`."""

    def __init__(self, columns: Columns, names: Sequence[str]) -> None:
        self._columns = columns
        self._own = [name for name in columns.labels if name != PREDICTED] or [PREDICTED]
        self._is_reviewed = len(self._own) < len(columns.labels)
        is_export = bool(label_studio.bookkeeping(names))
        self._single = {name for name in self._own if is_export or holds_one_label(name)}
        self._has_warned = False

    def of(self, where: str, fields: Fields) -> object:
        """Returns a record's labels: its own, or else the predictions that were reviewed."""
        cell = self._own_cell(fields)
        if not self._is_reviewed:
            return cell
        own = filled(fields.get(name) for name in self._own)
        if all(each == "[]" for each in own):
            return fields.get(PREDICTED)
        if not self._has_warned and cell != fields.get(PREDICTED):
            self._has_warned = True
            warn(
                f"{where}: {listed(self._own)} is read, and {PREDICTED!r} only where that is "
                f"empty. If the corrections are in {PREDICTED!r}, pass --label_column={PREDICTED}."
            )
        return cell

    def _own_cell(self, fields: Fields) -> object:
        if self._columns.indicators:
            return Marks({name: fields.get(name) for name in self._own})
        cells = Cells()
        for name in self._own:
            value = fields.get(name)
            is_single = name in self._single or isinstance(value, Repeated)
            cells += [_one_label(cell) if is_single else cell for cell in filled([value])]
        if self._columns.levels:
            names = filled(fields.get(name) for name in self._own)
            # With several labels in a cell, nothing says which is below which.
            if not any(isinstance(n, list | dict) or _SEVERAL_LABELS.search(str(n)) for n in names):
                return Levels(map(str, names))
        return cells[0] if len(cells) == 1 else cells


def _one_label(cell: Any) -> object:
    """Keeps a name that holds a comma from being split."""
    is_name = isinstance(cell, str) and "," in cell and not _SEVERAL_LABELS.search(cell)
    return [cell] if is_name else cell
