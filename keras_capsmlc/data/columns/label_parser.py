"""Turns a label cell, however it is written, into label names, and checks what comes out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns import label_separator
from keras_capsmlc.data.columns.paths import LabelPath, split_path
from keras_capsmlc.data.columns.written_lists import FASTTEXT_PREFIX, URI, as_mark, written_list
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.opening import SURROGATE
from keras_capsmlc.data.record import Cells, Levels, Marks, Row
from keras_capsmlc.data.request import NONE, ReadOptions
from keras_capsmlc.errors import InputError

_BIT = re.compile(r"[01](\.0*)?|true|false", re.IGNORECASE)
_SCORE = re.compile(rf"{_BIT.pattern}|0?\.\d+", re.IGNORECASE)
_VERDICT = re.compile(r"-?\.?\d[\d.e+-]*|True|False")
# In order of preference. A vocabulary knows Annif's subjects by their `uri`.
_NAME_KEYS = ("uri", "name", "label", "display_name", "title", "term", "tag", "value", "id")
_VERDICT_KEYS = ("score", "confidence", "probability", "selected", "checked", "value")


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
        # Where each label was first met, and each cell that is a plain string.
        self._places: dict[str, str] = {}
        self._cells: dict[str, str] = {}
        self._lengths: set[int] = set()

    @property
    def paths(self) -> list[LabelPath]:
        """The `Parent > Child` labels parsed so far."""
        return [path for path in self._parsed.values() if len(path) > 1]

    def parse(self, cell: object, where: str) -> tuple[str, ...]:
        """Returns the distinct names in `cell`. `where` opens any message about it."""
        items = self._items(cell, where)
        limits.LABELS_ON_A_TEXT.check(len(items), where)
        if len(items) > 2 and all(_BIT.fullmatch(str(item).strip()) for item in items):
            raise _vector_error(where)
        self._lengths.add(len(items))
        names: list[str] = []
        for label in item_names(items, where):
            names += self._parsed.get(label) or self._parse_new(label, where)
        return tuple(dict.fromkeys(names))

    def finish(self, are_classes: bool = False) -> None:
        """Checks what only all the cells together show.

        Args:
            are_classes: Whether 0 and 1 are sure to be names, as scikit-learn's classes are.
        """
        length, *others = self._lengths - {0} or {0}
        if length > 1 and not others and self._places and all(map(_SCORE.fullmatch, self._places)):
            raise _vector_error(next(iter(self._places.values())))
        label_separator.check_cells(self._cells, self._separator or "|", self._options)
        names = sorted(self._places)
        if not are_classes and 0 < len(names) < 3 and {"0", "1", "0.0", "1.0"}.issuperset(names):
            warn(
                f"{self._places[names[0]]}: the labels are called {listed(names)}. If 1 marks a "
                "text that has the column's label, pass the column as --indicator_columns."
            )

    def _items(self, cell: object, where: str) -> list:
        if isinstance(cell, Cells):
            return [item for each in cell for item in self._items(each, where)]
        if isinstance(cell, list):
            return cell
        if isinstance(cell, Levels):
            self._cells |= dict.fromkeys(label_separator.MISSING & {*cell}, where)
        if not isinstance(cell, str):
            return [] if cell is None else [cell]
        if not (cell := cell.strip()):
            return []
        given = self._options.label_separator
        is_plain = given == NONE or (given and given in cell and URI.match(cell))
        if not is_plain and (items := written_list(cell, where)) is not None:
            return items
        self._cells.setdefault(cell, where)
        if self._separator is None and label_separator.ANY.search(cell):
            counts = Counter(self._plain_cells())
            self._separator = label_separator.choose(counts, self._cells, self._options)
        return label_separator.split(cell, self._separator or NONE)

    def _plain_cells(self) -> Iterator[str]:
        for row in self._evidence():
            for cell in row.labels if isinstance(row.labels, Cells) else [row.labels]:
                if isinstance(cell, str) and written_list(cell := cell.strip(), row.where) is None:
                    self._cells.setdefault(cell, row.where)
                    yield cell

    def _parse_new(self, label: str | Levels, where: str) -> LabelPath:
        limits.DISTINCT_LABELS.check(len(self._parsed) + 1, where)
        parts = label if isinstance(label, Levels) else [label.removeprefix(FASTTEXT_PREFIX)]
        names = (name for part in parts for name in split_path(part, self._options.path_separator))
        path = tuple(x for x in dict.fromkeys(names) if x != self._options.no_label or x == NONE)
        limits.PATH.check(len(path), where)
        for name in path:
            if SURROGATE.search(name):
                raise InputError(f"{where}: the label {name[:60]!r} holds half a character.")
            limits.LABEL.check(len(name), where)
            self._places.setdefault(name, where)
        self._parsed[label] = path
        return path


def _vector_error(where: str) -> InputError:
    return InputError(
        f"{where}: the labels are a vector of 0s and 1s, or of scores, which names no label. List "
        "the names, or give each label a 0/1 column of its own (--indicator_columns)."
    )


def item_names(items: Iterable[Any], where: str) -> Iterator[str | Levels]:
    """Yields the name or the path of each label.

    >>> list(item_names([7, {"id": 1, "name": "Drama"}, {"choices": [["a", "b"]]}], ""))
    ['7', 'Drama', ('a', 'b')]
    """
    for item in items:
        if isinstance(item, str | Levels):
            yield item
        elif isinstance(item, dict):
            yield from _from_object(item, where)
        elif isinstance(item, list | tuple | set | bytes):
            raise _no_names(item, where)
        elif item is not None:
            yield str(item)


def _from_object(item: dict, where: str) -> list[str | Levels]:
    if not isinstance(item, Marks):
        # Label Studio's two controls.
        if isinstance(picks := item.get("choices", item.get("taxonomy")), list):
            paths = [pick if isinstance(pick, list) else [pick] for pick in picks]
            if not all(_is_name(name) for path in paths for name in path):
                raise _no_names(item, where)
            return [Levels(map(str, path)) for path in paths]
        key = next((key for key in _NAME_KEYS if _is_name(item.get(key))), None)
        # In `{"name": 1, "age": 0}`, `name` is a label.
        is_marks = all(as_mark(value) is not None for value in item.values())
        if key and (not is_marks or str(item[key]).isalpha() or "id" in item):
            # A score or a verdict may say that the text does not have the label.
            verdicts = (str(item.get(other)) for other in _VERDICT_KEYS if other != key)
            if "start" in item or any(map(_VERDICT.fullmatch, verdicts)):
                raise _no_names(item, where)
            return [str(item[key])]
    names: list[str | Levels] = []
    for name, value in item.items():
        if (mark := as_mark(value)) is None:
            raise InputError(
                f"{where}: expected 0 or 1 for the label {name!r}, found {str(value)[:40]!r}. "
                "Correct it, or name the labels with --indicator_columns or --label_column."
            )
        names += [str(name)] if mark else []
    return names


def _is_name(value: object) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def _no_names(item: object, where: str) -> InputError:
    return InputError(
        f"{where}: expected label names, found {str(item)[:60]!r}. Write a path as "
        "'Parent > Child', or name a column or a key, as in --label_column=tags.name."
    )
