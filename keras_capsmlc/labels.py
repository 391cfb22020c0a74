"""The vocabulary: what each label is called, what it means, and where it stands."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy

if TYPE_CHECKING:
    from keras_capsmlc.data import ReadOptions


@dataclasses.dataclass(frozen=True)
class Label:
    """One entry of a vocabulary.

    Args:
        code: The label as the data spells it. Every output uses this spelling.
        name: What people call it. Empty if the code is its name.
        synonyms: Its other names.
        description: What it covers.
        parents: The codes of the labels directly above it.

    Example:

    >>> Label("cs.CL", "Computation and Language", synonyms=["NLP"]).names
    ('Computation and Language', 'NLP')
    >>> Label("card_arrival").names
    ('card arrival',)
    """

    code: str
    name: str = ""
    synonyms: tuple[str, ...] = ()
    description: str = ""
    parents: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in ("synonyms", "parents"):
            value = getattr(self, field)
            object.__setattr__(self, field, (value,) if isinstance(value, str) else tuple(value))
        words = (self.code, self.name, self.description, *self.synonyms, *self.parents)
        if not all(isinstance(word, str) for word in words) or not self.code:
            raise InputError(f"Expected a label with a code, made of strings. Received: {self}")

    @property
    def names(self) -> tuple[str, ...]:
        """The name and the synonyms, as a model reads them. The code stands in for no name."""
        spaced = (re.sub(r"[_\s]+", " ", name).strip() for name in (self.name, *self.synonyms))
        name, *synonyms = spaced
        return tuple(dict.fromkeys([name or self.code.replace("_", " "), *filter(None, synonyms)]))


class Labels:
    """An immutable vocabulary of labels, in the order given.

    Args:
        labels: `Label`s, or bare codes.

    Raises:
        InputError: A code is listed twice, or the parents form a cycle.

    Example:

    >>> labels = Labels([Label("823", "Fiction"), Label("823.9", "Fantasy", parents=["823"])])
    >>> labels["823.9"].name, labels.hierarchy.parents("823.9")
    ('Fantasy', ('823',))
    """

    def __init__(self, labels: Iterable[Label | str] = ()) -> None:
        if isinstance(labels, str | os.PathLike):
            raise InputError(f"`Labels.read` opens a file. Received: Labels({labels!r})")
        self._labels: dict[str, Label] = {}
        for each in labels:
            label = each if isinstance(each, Label) else Label(each)
            if self._labels.setdefault(label.code, label) is not label:
                raise InputError(f"Expected each label once. Received twice: {label.code!r}")
        self._hierarchy = Hierarchy(
            (parent, label.code) for label in self for parent in label.parents
        )

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        language: str | None = None,
        options: "ReadOptions | None" = None,
    ) -> "Labels":
        """Reads a table, one of Annif's vocabularies, or SKOS.

        Args:
            path: A table has the column `label`, and any of `name`, `synonyms`, `description`
                and `parent`.
            language: A code such as "en", for a file that has names in several languages.
            options: What to do where a table is ambiguous.
        """
        # Here, since the readers import this module.
        from keras_capsmlc.data.vocabulary_file import read_labels

        return read_labels(path, language, options)

    @functools.cached_property
    def codes(self) -> tuple[str, ...]:
        """Each label as the data spells it."""
        return tuple(self._labels)

    @property
    def hierarchy(self) -> Hierarchy:
        """The graph that the labels' parents make."""
        return self._hierarchy

    def names(self) -> dict[str, str]:
        """Returns the name of each label whose name is not its code."""
        return {label.code: label.name for label in self if label.name not in ("", label.code)}

    def select(self, codes: Iterable[str]) -> "Labels":
        """Returns these labels, in this order. One that the vocabulary lacks is a bare code."""
        return Labels(self._labels.get(code, code) for code in codes)

    def __or__(self, newer: "Labels") -> "Labels":
        """Adds the labels of `newer`. Where both have a label, what `newer` states wins."""
        if not isinstance(newer, Labels):
            return NotImplemented
        merged = dict(self._labels)
        for label in newer:
            stated = {field: value for field, value in vars(label).items() if value}
            merged[label.code] = dataclasses.replace(merged.get(label.code, label), **stated)
        return Labels(merged.values())

    def __getitem__(self, code: str) -> Label:
        return self._labels[code]

    def __contains__(self, code: object) -> bool:
        return code in self._labels

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels.values())

    def __len__(self) -> int:
        return len(self._labels)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Labels) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"<Labels: {len(self)}>" if len(self) > 10 else f"Labels({list(self)!r})"
