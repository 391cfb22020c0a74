"""The columns of one table, from which each role takes its own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from keras_capsmlc.data.columns import usual_names as usual
from keras_capsmlc.data.columns.cells import as_mark
from keras_capsmlc.data.columns.own_columns import own_output
from keras_capsmlc.data.columns.usual_names import Tiers, is_unnamed, plain_name
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.record import Fields, Repeated
from keras_capsmlc.errors import InputError

SAMPLED_ROWS = 200
_PROSE_WORDS, _TITLE_WORDS = 6, 2
# Chinese and Japanese have no spaces, and about two characters in a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|(?<!\S)\W?[^\W\d_]\S*")
_INDEX = re.compile(r"|index|indexlevel\d+")  # What pandas calls its index.


class Header:
    """Column names with the first records. `free` holds the names that no role has taken.

    Args:
        where: Where the names are, for messages.
        names: The names, each once.
        sample: The first records.
    """

    def __init__(self, where: str, names: Sequence[str], sample: Sequence[Fields]) -> None:
        self.where, self.names, self.sample = where, names, sample
        added = own_output(names) | {name for name in names if _INDEX.fullmatch(plain_name(name))}
        self.free = [name for name in names if not is_unnamed(name) and name not in added]
        self.nested = [path for row in sample[:1] for path in _paths(row, 4) if path not in names]

    def values(self, name: str) -> list[Any]:
        """Returns a column's cells in the sample, without the empty ones."""
        return filled(row.get(name) for row in self.sample)

    def marks(self, name: str) -> bool:
        """Tells a 0/1 column, by the majority, so that a stray value does not lose its label."""
        if not (marks := [as_mark(value) for value in self.values(name)]):
            return len(self.sample) >= SAMPLED_ROWS  # A rare label may first be marked later.
        return marks.count(None) * 2 < len(marks)

    def is_prose(self, name: str) -> bool:
        """Tells a column of running text."""
        is_named = usual.is_text_name(name)
        if not is_named and (usual.suggests_labels(name) or usual.is_among(name, usual.LABELS)):
            return False
        # A list of paragraphs is judged by its first.
        cells = (cell[0] if isinstance(cell, list) else cell for cell in self.values(name))
        cells = (cell.get("text") if isinstance(cell, dict) else cell for cell in cells)
        texts = [cell[:1000] for cell in cells if isinstance(cell, str)]
        texts = [text for text in texts if not text.startswith(("{", "['", '["', "[{"))]
        words = sum(len(_WORD.findall(text)) for text in texts)
        is_varied = len(set(texts)) * 2 > len(texts)
        return is_varied and words >= len(texts) * (_TITLE_WORDS if is_named else _PROSE_WORDS)

    def matching(self, wanted: Iterable[str]) -> list[str]:
        """Returns those of the `wanted` columns that are there, as this table spells them."""
        found = []
        for name in wanted:
            similar = [other for other in self.names if plain_name(other) == plain_name(name)]
            found += [name] if name in self.names else similar if len(similar) == 1 else []
        return list(dict.fromkeys(found))

    def take(self, names: Iterable[str]) -> list[str]:
        """Gives these columns to a role."""
        taken = dict.fromkeys(names)
        self.free = [name for name in self.free if name not in taken]
        return list(taken)

    def take_given(self, flag: str, wanted: Sequence[str]) -> list[str]:
        """Takes the columns that the user has named with `--flag`."""
        for name in wanted:
            if not self.matching([name]):
                raise self.error(f"no column called {name!r}", f"Check --{flag}.")
        return self.take(self.matching(wanted))

    def take_remembered(self, wanted: Iterable[str]) -> list[str]:
        """Takes those of a model's columns that are there, and that no flag has taken."""
        return self.take([name for name in self.matching(wanted) if name in self.free])

    def take_usual(self, tiers: Tiers, flag: str, exclude: Iterable[str] = ()) -> list[str]:
        """Takes the one column, if any, that has a usual name for the role."""
        names = [name for name in self.free if name not in exclude]
        for tier in tiers:
            found = [name for name in names if plain_name(name) in tier]
            if len(found) > 1:
                raise self.ambiguous(found, flag)
            if found:
                return self.take(found)
        return []

    def ambiguous(self, names: Sequence[str], flag: str) -> InputError:
        """Returns the error for several columns that could have one role."""
        cause = f"{' and '.join(map(repr, names))} could each be the column to read"
        return self.error(cause, f"Choose with --{flag}.")

    def error(self, cause: str, advice: str) -> InputError:
        """Returns an error that lists the columns."""
        shown = listed([*self.names, *self.nested], 20)
        return InputError(f"{self.where}: {cause}. The columns are {shown}. {advice}")


def filled(cells: Iterable[Any]) -> list[Any]:
    """Returns the cells that hold something, with those of a repeated column one by one."""
    spread = (each for cell in cells for each in (cell if isinstance(cell, Repeated) else [cell]))
    stripped = (cell.strip() if isinstance(cell, str) else cell for cell in spread)
    return [cell for cell in stripped if cell not in (None, "", [])]


def at_path(value: Any, path: str) -> Any:
    """Follows a dotted path into nested records, and through the lists on its way.

    >>> at_path({"tags": [{"name": "a"}, {"name": "b"}]}, "tags.name")
    ['a', 'b']
    """
    if isinstance(value, list):
        found = (at_path(item, path) for item in value if isinstance(item, Mapping))
        return [x for each in found for x in (each if isinstance(each, list) else [each])]
    if not isinstance(value, Mapping):
        return None
    key, _, rest = path.partition(".")
    return value.get(path) if path in value or not rest else at_path(value.get(key), rest)


def _paths(value: Any, depth: int) -> list[str]:
    value = value[0] if isinstance(value, list) and value else value
    if not isinstance(value, Mapping) or not depth:
        return []
    below = {key: [f"{key}.{path}" for path in _paths(value[key], depth - 1)] for key in value}
    return [path for key, paths in below.items() for path in paths or [str(key)]]
