"""Turns a label cell, however it is written, into label names."""

import re
from collections.abc import Callable, Iterable, Iterator

from keras_capsmlc.data import label_checks, limits
from keras_capsmlc.data.label_items import item_names
from keras_capsmlc.data.label_separator import HASH, SEPARATORS, choose_separator, split_labels
from keras_capsmlc.data.marks import is_vector
from keras_capsmlc.data.options import NONE, ReadOptions
from keras_capsmlc.data.paths import LabelPath, split_path
from keras_capsmlc.data.record import Cells, Levels, Row
from keras_capsmlc.data.source import SURROGATE
from keras_capsmlc.data.written_lists import FASTTEXT_PREFIX, URI, written_list
from keras_capsmlc.errors import InputError

_ANY_SEPARATOR = re.compile(f"[{re.escape(SEPARATORS + HASH)}]")
_SPACED_BITS = re.compile(r"[01](\.0*)?(\s+[01](\.0*)?)+")
_WRONG_COLUMN = "Check --label_column and --label_separator."


class LabelParser:
    """Parses the label cells of one split, and keeps the paths that it meets.

    Args:
        options: The user's separators.
        evidence: Gives the rows from which to tell the separator between labels. It is called
            at most once, and only if a cell needs splitting, so lists cost a single pass.
    """

    def __init__(self, options: ReadOptions, evidence: Callable[[], Iterable[Row]]) -> None:
        self._options = options
        self._evidence = evidence
        self._separator = options.label_separator
        self._parsed: dict[str | Levels, LabelPath] = {}
        self._places: dict[str, str] = {}
        self._accompanied: set[str] = set()
        self._has_lists = self._has_strings = False
        # Where the first cell was, and its length, for as long as all could be vectors.
        self._vectors: tuple[str, int] | None = ("", 0)

    @property
    def paths(self) -> list[LabelPath]:
        """The `Parent > Child` labels parsed so far."""
        return [path for path in self._parsed.values() if len(path) > 1]

    def parse(self, cell: object, where: str) -> tuple[str, ...]:
        """Returns the distinct names in `cell`. `where` opens any message about it."""
        items = self._items(cell, where)
        if len(items) > limits.MAX_LABELS_PER_TEXT:
            limit = limits.MAX_LABELS_PER_TEXT
            raise limits.exceeded(where, "labels on one text", limit, _WRONG_COLUMN)
        if len(items) > 2 and is_vector(items):
            raise _vector_error(where)
        if self._vectors and items:
            first, length = self._vectors
            is_alike = length in (0, len(items)) and is_vector(items, or_scores=True)
            self._vectors = (first or where, len(items)) if is_alike else None
        self._has_lists |= len(items) > 1 or not isinstance(cell, str | Cells | None)
        names: list[str] = []
        for label in item_names(items, where):
            names += self._parsed.get(label) or self._parse_new(label, where)
        if len(names) > 1:
            self._accompanied.update(names)
        return tuple(dict.fromkeys(names))

    def finish(self, are_classes: bool = False) -> None:
        """Checks what only all the cells together show.

        Args:
            are_classes: Whether 0 and 1 are sure to be names, as scikit-learn's classes are.
        """
        if self._vectors and self._vectors[1]:
            raise _vector_error(self._vectors[0])
        if not are_classes:
            label_checks.warn_of_binary(self._places)
        if self._options.label_separator is None:
            lone = {name: at for name, at in self._places.items() if name not in self._accompanied}
            label_checks.warn_of_missing(lone)
            label_checks.warn_of_syntax(self._places, self._has_strings)
            if not self._has_lists:
                label_checks.warn_of_joined(self._places)

    def _items(self, cell: object, where: str) -> list:
        if isinstance(cell, Cells):
            return [item for each in cell for item in self._items(each, where)]
        if isinstance(cell, list):
            return cell
        if not isinstance(cell, str):
            return [] if cell is None else [cell]
        if not (cell := cell.strip()):
            return []
        if self._options.label_separator == NONE:
            return [cell]
        self._has_strings = True
        if (items := self._written_list(cell, where)) is not None:
            return items
        if _SPACED_BITS.fullmatch(cell):
            return cell.split()
        if self._separator is None and _ANY_SEPARATOR.search(cell):
            self._separator = choose_separator(self._plain_cells(), self._options.path_separator)
        return split_labels(cell, self._separator) if self._separator else [cell]

    def _written_list(self, cell: str, where: str) -> list | None:
        separator = self._options.label_separator
        if separator and separator in cell and URI.match(cell):
            return None
        return written_list(cell, where)

    def _plain_cells(self) -> Iterator[tuple[str, str]]:
        for row in self._evidence():
            for cell in row.labels if isinstance(row.labels, Cells) else [row.labels]:
                if isinstance(cell, str) and written_list(cell.strip(), row.where) is None:
                    yield row.where, cell.strip()

    def _parse_new(self, label: str | Levels, where: str) -> LabelPath:
        if len(self._parsed) >= limits.MAX_DISTINCT_LABELS:
            limit = limits.MAX_DISTINCT_LABELS
            raise limits.exceeded(where, "distinct labels", limit, _WRONG_COLUMN)
        parts = label if isinstance(label, Levels) else [label.removeprefix(FASTTEXT_PREFIX)]
        names = (name for part in parts for name in split_path(part, self._options.path_separator))
        path = tuple(dict.fromkeys(names))
        if len(path) > limits.MAX_PATH_DEPTH:
            advice = "Check --path_separator."
            raise limits.exceeded(where, "names in a path", limits.MAX_PATH_DEPTH, advice)
        for name in path:
            if SURROGATE.search(name):
                cause = f"the label {name[:60]!r} holds half a Unicode character"
                raise InputError(f"{where}: {cause}.")
            if len(name) > limits.MAX_LABEL_CHARACTERS:
                limit = limits.MAX_LABEL_CHARACTERS
                raise limits.exceeded(where, "characters in a label", limit, _WRONG_COLUMN)
            self._places.setdefault(name, where)
        self._parsed[label] = path
        return path


def _vector_error(where: str) -> InputError:
    return InputError(
        f"{where}: the labels are a vector of 0s and 1s, or of scores, which names no label. List "
        "the names, or give each label a 0/1 column of its own (--indicator_columns)."
    )
