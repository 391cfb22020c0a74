"""Turns a label cell, however it is written, into label names, and checks what comes out."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.label_separator import (
    HASH,
    SEPARATORS,
    choose_separator,
    split_labels,
)
from keras_capsmlc.data.columns.paths import LabelPath, split_path
from keras_capsmlc.data.columns.written_lists import (
    FASTTEXT_PREFIX,
    URI,
    as_mark,
    is_vector,
    written_list,
)
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.opening import SURROGATE
from keras_capsmlc.data.record import Cells, Levels, Marks, Row
from keras_capsmlc.data.request import NONE, ReadOptions
from keras_capsmlc.errors import InputError

_ANY_SEPARATOR = re.compile(f"[{re.escape(SEPARATORS + HASH)}]")
_SPACED_BITS = re.compile(r"[01](\.0*)?(\s+[01](\.0*)?)+")
_WRONG_COLUMN = "Check --label_column and --label_separator."
# In order of preference. A vocabulary knows Annif's subjects by their `uri`.
_NAME_KEYS = ("uri", "name", "label", "display_name", "title", "term", "tag", "value", "id")
_VERDICT_KEYS = ("score", "confidence", "probability", "selected", "checked", "value")
_SYNTAX = re.compile(
    r"""__label__|^[\[{].*[\]}]$|^<.*>$|^(["']).*\1$|['"]\s*[,:]\s*['"]|^#(N/A|[A-Z/0]+[!?])$"""
    r"|^[“‘«„].*[”’»“]$|&(lt|gt|quot|amp|apos|#\d+)$"
)
_JOINERS = {" ": "space", "/": "/", "+": "+", "&": "&", "\t": "tab", "\\": "\\", ":": ":"}
_MISSING = {"NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NULL", "null", "\\N"}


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
            warn_of_binary(self._places)
        if self._options.label_separator is None:
            lone = {name: at for name, at in self._places.items() if name not in self._accompanied}
            warn_of_missing(lone)
            warn_of_syntax(self._places, self._has_strings)
            if not self._has_lists:
                warn_of_joined(self._places)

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
            if "start" in item or any(_is_verdict(item.get(k)) for k in _VERDICT_KEYS if k != key):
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


def _is_verdict(value: object) -> bool:
    return isinstance(value, int | float) or str(value).replace(".", "", 1).isdigit()


def _no_names(item: object, where: str) -> InputError:
    return InputError(
        f"{where}: expected label names, found {str(item)[:60]!r}. Write a path as "
        "'Parent > Child', or name another column with --label_column."
    )


def warn_of_missing(places: Mapping[str, str]) -> None:
    """Looks for what R, pandas and databases write in an empty cell.

    Args:
        places: Where each label was first met, of those that never stand beside another.
    """
    if found := [name for name in places if name in _MISSING]:
        warn(
            f"{places[found[0]]}: {listed(found)} is read as a label. If it marks a text that "
            "has none, empty those cells."
        )


def warn_of_syntax(places: Mapping[str, str], were_split: bool) -> None:
    """Looks for brackets, quotation marks and the like.

    Args:
        places: Where each label was first met.
        were_split: Whether the labels were cut out of strings, which may leave half a pair.
    """
    if odd := [name for name in places if _SYNTAX.search(name) or (were_split and _is_cut(name))]:
        warn(
            f"{places[odd[0]]}: brackets, quotation marks or codes are read as part of the labels "
            f"{listed(odd, 3)}. Write a list as ['a', 'b'] or a|b, or pass --label_separator."
        )


def warn_of_joined(places: Mapping[str, str]) -> None:
    """Looks for labels that are other labels joined, in a column that had no known separator."""
    for mark, flag in _JOINERS.items():
        joined = [
            label
            for label in places
            if len(parts := [part.strip() for part in label.split(mark)]) > 1
            and all(part in places for part in parts)
        ]
        # `Science Fiction` beside `Science` and `Fiction` is no such case.
        if len(joined) >= max(2, len(places) / 4):
            warn(
                f"{places[joined[0]]}: {listed(joined, 3)} are each read as one label. If they "
                f"are several, pass --label_separator={flag!r}."
            )
            return


def warn_of_binary(places: Mapping[str, str]) -> None:
    """Looks for a 0/1 column that was read as the names of two labels."""
    if 0 < len(places) <= 2 and all(re.fullmatch(r"[01](\.0)?", label) for label in places):
        warn(
            f"{next(iter(places.values()))}: the labels are called {listed(sorted(places))}. If 1 "
            "marks a text that has the column's label, pass the column as --indicator_columns."
        )


def _is_cut(label: str) -> bool:
    is_open = any(label.count(left) != label.count(right) for left, right in ("()", "[]", "{}"))
    # `12" vinyl` has one quotation mark, and `a) Other` one bracket.
    is_open &= not re.match(r"\w{1,2}\) ", label)
    has_loose_quote = label.count('"') % 2 and not re.search(r'\d"', label)
    return bool(is_open or has_loose_quote)
