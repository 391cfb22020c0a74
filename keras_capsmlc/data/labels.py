"""Turns a label cell, however it is written, into label names."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress

from keras_capsmlc.data import limits
from keras_capsmlc.data.label_separator import SEPARATORS, choose_separator
from keras_capsmlc.data.options import NONE, ReadOptions
from keras_capsmlc.data.paths import LabelPath, split_path
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.source import SURROGATE
from keras_capsmlc.errors import InputError

_MARKS = dict.fromkeys(["1", "true", "yes", "y", "x", "wahr", "vrai"], True)
_MARKS |= dict.fromkeys(["0", "false", "no", "n", "", "falsch", "faux"], False)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_QUOTED_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_QUOTED})\s*+,?\s*+)*+[\])}}]")
_BARE_LIST = re.compile(r"\[(?!\s*['\"‘“])[^\[\]]*\]")
_LIST_START = re.compile(r"\[\s*['\"‘“\[]|[({]\s*['\"]")
_ANY_SEPARATOR = re.compile(f"[{re.escape(SEPARATORS)}]")
_WRONG_COLUMN = "Check --label_column and --label_separator."


def as_mark(value: object) -> bool | None:
    """Reads a cell of a 0/1 column. Returns `None` for a value that is neither yes nor no."""
    text = "" if value is None else str(value).strip().lower()
    if text in _MARKS:
        return _MARKS[text]
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    return None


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
        self._parsed: dict[str, LabelPath] = {}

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
        names: list[str] = []
        for item in items:
            label = item if isinstance(item, str) else _as_name(item, items, where)
            names += self._parsed.get(label) or self._parse_new(label, where)
        return tuple(dict.fromkeys(names))

    def _items(self, cell: object, where: str) -> list:
        if isinstance(cell, list):
            return cell
        if isinstance(cell, dict):
            return _marked(cell, where)
        if not isinstance(cell, str):
            return [cell]
        cell = cell.strip()
        if self._options.label_separator == NONE:
            return [cell]
        if (items := _written_list(cell, where)) is not None:
            return items
        if self._separator is None and _ANY_SEPARATOR.search(cell):
            cells = (
                (row.where, row.labels.strip())
                for row in self._evidence()
                if isinstance(row.labels, str)
                and _written_list(row.labels.strip(), row.where) is None
            )
            self._separator = choose_separator(cells, self._options.path_separator)
        return cell.split(self._separator) if self._separator else [cell]

    def _parse_new(self, label: str, where: str) -> LabelPath:
        if SURROGATE.search(label):
            raise InputError(f"{where}: the label {label[:60]!r} holds half a Unicode character.")
        if len(self._parsed) >= limits.MAX_DISTINCT_LABELS:
            limit = limits.MAX_DISTINCT_LABELS
            raise limits.exceeded(where, "distinct labels", limit, _WRONG_COLUMN)
        path = split_path(label, self._options.path_separator)
        if len(path) > limits.MAX_PATH_DEPTH:
            advice = "Check --path_separator."
            raise limits.exceeded(where, "names in a path", limits.MAX_PATH_DEPTH, advice)
        if any(len(name) > limits.MAX_LABEL_CHARACTERS for name in path):
            limit = limits.MAX_LABEL_CHARACTERS
            raise limits.exceeded(where, "characters in a label", limit, _WRONG_COLUMN)
        self._parsed[label] = path
        return path


def _marked(cell: dict, where: str) -> list[str]:
    names = []
    for name, value in cell.items():
        mark = as_mark(value)
        if mark is None:
            raise InputError(
                f"{where}: expected 0 or 1 for the label {name!r}, found {str(value)[:40]!r}. "
                "Correct it, or name the labels with --indicator_columns or --label_column."
            )
        if mark:
            names.append(name)
    return names


def _as_name(item: object, items: list, where: str) -> str:
    if item is None:
        return ""
    if isinstance(item, list | dict | tuple | bytes):
        raise InputError(
            f"{where}: expected label names, found {str(item)[:40]!r}. Write a path as "
            "'Parent > Child', or name another column with --label_column."
        )
    _refuse_vector(items, where)
    return str(item)


def _refuse_vector(items: list, where: str) -> None:
    if len(items) > 2 and all(str(item).strip() in ("0", "1", "0.0", "1.0") for item in items):
        raise InputError(
            f"{where}: the labels are a vector of 0s and 1s, which names no label. "
            "List the names, or give each label a 0/1 column of its own."
        )


def _written_list(cell: str, where: str) -> list[str] | None:
    """Reads a list as Python, NumPy or JSON prints it. Returns `None` for any other cell."""
    if not cell.startswith(("[", "(", "{")):
        return None
    if _BARE_LIST.fullmatch(cell):
        is_numpy = re.fullmatch(r"[\d\s]+", cell[1:-1])
        items = cell[1:-1].split(None if is_numpy else ",")
        _refuse_vector(items, where)
        return items
    if _QUOTED_LIST.fullmatch(cell):
        # Item by item, because Python would read NumPy's `['a' 'b']` as `['ab']`.
        with suppress(SyntaxError, ValueError):
            return [_unquote(item) for item in re.findall(_QUOTED, cell)]
    if _LIST_START.match(cell):
        raise InputError(
            f"{where}: cannot read {cell[:60]!r} as a list of labels. Write it as ['a', 'b'] or, "
            "if it is one label's name, pass --label_separator=none."
        )
    return None


def _unquote(item: str) -> str:
    if "\\" not in item:
        return item[1:-1]
    with suppress(ValueError):
        return json.loads(item)
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(item)
