"""Turns a label cell, however it is written, into label names, and checks what comes out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns import cells
from keras_capsmlc.data.columns.cells import LabelPath, split, split_path
from keras_capsmlc.data.input_file import SURROGATE
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.read_options import NONE, ReadOptions
from keras_capsmlc.data.record import Cells, Levels, Marks, Row
from keras_capsmlc.errors import InputError

_JOINERS = {" ": "space", "/": "/", "+": "+", "&": "&", "\t": "tab", "\\": "\\", ":": ":"}
_COMMAS = "、，；،"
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
        self._strings: dict[str, str] = {}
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
        for label in _item_names(items, where):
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
        _check_pieces(self._strings, self._separator or "|", self._options)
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
            self._strings |= dict.fromkeys(cells.MISSING & {*cell}, where)
        if not isinstance(cell, str):
            return [] if cell is None else [cell]
        if not (cell := cell.strip()):
            return []
        given = self._options.label_separator
        is_plain = given == NONE or (given and given in cell and cells.URI.match(cell))
        if not is_plain and (items := cells.written_list(cell, where)) is not None:
            return items
        self._strings.setdefault(cell, where)
        if self._separator is None and cells.ANY_SEPARATOR.search(cell):
            self._separator = self._find_separator()
        return split(cell, self._separator or NONE)

    def _find_separator(self) -> str:
        """Decides for the whole column, so that `Mind, Body` stays whole if other cells use `|`."""
        found, places = [], self._strings
        for row in self._evidence():
            for cell in row.labels if isinstance(row.labels, Cells) else [row.labels]:
                if isinstance(cell, str) and cells.written_list(cell.strip(), row.where) is None:
                    found.append(cell.strip())
                    places.setdefault(found[-1], row.where)
        if (separator := cells.first_separator(places)) != ",":
            return separator
        # `food#price` may be one label, so `#` separates only if a part also stands alone.
        if any(x in places for cell in places if _is_hashed(cell) for x in split(cell, "#")):
            return "#"
        _check_commas([split(cell, ",") for cell in found], places, self._options.path_separator)
        return separator

    def _parse_new(self, label: str | Levels, where: str) -> LabelPath:
        limits.DISTINCT_LABELS.check(len(self._parsed) + 1, where)
        parts = label if isinstance(label, Levels) else [label.removeprefix(cells.FASTTEXT_PREFIX)]
        names = (name for part in parts for name in split_path(part, self._options.path_separator))
        path = tuple(x for x in dict.fromkeys(names) if x != self._options.no_label or x == NONE)
        limits.PATH.check(len(path), where)
        for name in path:
            if SURROGATE.search(name):
                raise InputError(f"{where}: the label {name[:60]!r} is not valid Unicode.")
            limits.LABEL.check(len(name), where)
            self._places.setdefault(name, where)
        self._parsed[label] = path
        return path


def _check_pieces(places: dict[str, str], separator: str, options: ReadOptions) -> None:
    """Refuses a label that may be a gap, syntax, or others joined, given where each cell is."""
    pieces = {x: where for cell, where in [*places.items()][::-1] for x in split(cell, separator)}
    # What stands beside the separator is shown to be one name.
    stated = {x for cell in places if cell not in pieces for x in split(cell, separator)}
    for name in sorted(cells.MISSING.intersection(places) - stated) if not options.no_label else ():
        raise InputError(
            f"{places[name]}: {name!r} may be a label, or mark a text that has none. If it is a "
            f"label, pass --no_label=none or write [{name!r}]. If not, pass --no_label='{name}'."
        )
    if options.label_separator:
        return
    as_typed = f"--label_separator={separator if stated else NONE!r}"
    if odd := [x for x in pieces if cells.is_syntax(x) and x not in cells.MISSING][::-1]:
        raise InputError(
            f"{pieces[odd[0]]}: the labels {listed(odd, 3)} hold brackets, quotation marks or "
            f"codes. Write a list as ['a', 'b'] or a|b. If those are their names, pass {as_typed}."
        )
    for mark in (*cells.SEPARATORS, "#", *_JOINERS, *_COMMAS):
        parts = {label: each for label in pieces if (each := split(label, mark))[1:]}
        whole = {*pieces, *(x for each in parts.values() for x in each if "_" in x and mark == " ")}
        test = any if mark in _COMMAS else all
        joined = [x for x in parts if x not in stated and test(part in whole for part in parts[x])]
        joined = [*filter(_is_hashed, parts)] if mark == "#" and not stated else joined
        # `Science Fiction` beside `Science` and `Fiction` is a name if many names hold a space.
        least = min(len(parts) / 2, max(2, len(pieces) / 4)) if mark in _JOINERS else 1
        if joined and len(joined) >= least:
            flag = "" if stated else f" or pass --label_separator={_JOINERS.get(mark, mark)!r}"
            raise InputError(
                f"{pieces[joined[-1]]}: {listed(joined[::-1], 3)} may each be several labels. If "
                f"so, write a list such as ['a', 'b']{flag}. If each is one label, pass {as_typed}."
            )


def _is_hashed(cell: str) -> bool:
    return bool(cells.INNER_HASH.search(cell)) and "://" not in cell


def _check_commas(lists: list[list[str]], places: dict[str, str], mark: str | None) -> None:
    """Looks for a comma inside a name: it cuts a path, or parts what never occurs apart."""
    singles = Counter(piece for pieces in lists for piece in pieces)
    paths = {piece: split_path(piece, mark) or (piece,) for piece in singles}
    roots = {paths[pieces[0]][0] for pieces in lists if pieces}
    roots |= {path[0] for path in paths.values() if path[1:]}
    for (a, b), count in Counter(pair for pieces in lists for pair in pairwise(pieces)).items():
        cuts_path = paths[a][1:] and paths[b][0] not in roots
        if cuts_path or singles[a] == singles[b] == count > 2:
            raise InputError(
                f"{next(places[x] for x in places if a in x and b in x)}: {a[:80]!r} and "
                f"{b[:80]!r} may be two labels, or one with a comma in its name. If they are one, "
                "pass --label_separator=none, and otherwise --label_separator=','."
            )


def _vector_error(where: str) -> InputError:
    return InputError(
        f"{where}: the labels are a vector of 0s and 1s, or of scores, which names no label. List "
        "the names, or give each label a 0/1 column of its own (--indicator_columns)."
    )


def _item_names(items: Iterable[Any], where: str) -> Iterator[str | Levels]:
    """Yields the name or the path of each label.

    >>> list(_item_names([7, {"id": 1, "name": "Drama"}, {"choices": [["a", "b"]]}], ""))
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
        is_marks = all(cells.as_mark(value) is not None for value in item.values())
        if key and (not is_marks or str(item[key]).isalpha() or "id" in item):
            # A score or a verdict may say that the text does not have the label.
            verdicts = (str(item.get(other)) for other in _VERDICT_KEYS if other != key)
            if "start" in item or any(map(_VERDICT.fullmatch, verdicts)):
                raise _no_names(item, where)
            return [str(item[key])]
    names: list[str | Levels] = []
    for name, value in item.items():
        if (mark := cells.as_mark(value)) is None:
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
