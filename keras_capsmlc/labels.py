"""The vocabulary: what each label is called, what it means, and where it stands."""

import dataclasses
import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy


def loose_spelling(name: str) -> str:
    """Returns what names that are spelled alike share, such as `Sci-Fi` and `scifi.`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()).rstrip(".")


@dataclasses.dataclass(frozen=True)
class Label:
    """One entry of a vocabulary.

    Args:
        code: The label as the data spells it. Every output uses this spelling.
        name: What people call it. Empty if the code is its name.
        synonyms: Its other names.
        description: What it covers.
        parents: The codes of the labels directly above it.
        related: The codes of labels that belong with it, and are neither above nor below it.
        translations: `(language, name)` for each language in which the vocabulary names it.
        deprecated: Whether it is retired. A model never chooses such a label.
        replaced_by: The codes of the labels that take a retired label's place.
        notation: Its number in a classification, where the code is a URI or an id.
        descriptions: `(language, description)`, where those differ between its languages.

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
    related: tuple[str, ...] = ()
    translations: tuple[tuple[str, str], ...] = ()
    deprecated: bool = False
    replaced_by: tuple[str, ...] = ()
    notation: str = ""
    descriptions: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        for field in ("synonyms", "parents", "related", "replaced_by"):
            value = getattr(self, field)
            object.__setattr__(self, field, (value,) if isinstance(value, str) else tuple(value))
        for field in ("translations", "descriptions"):
            object.__setattr__(self, field, tuple(dict(getattr(self, field)).items()))
        words = [self.code, self.name, self.description, self.notation, *self.synonyms]
        words += itertools.chain(self.parents, self.related, self.replaced_by)
        words += itertools.chain(*self.translations, *self.descriptions)
        if not all(isinstance(word, str) for word in words) or not self.code:
            raise InputError(f"Expected a label with a code, made of strings. Received: {self}")

    @property
    def names(self) -> tuple[str, ...]:
        """All its names and synonyms, as a model reads them. The code stands in for no name."""
        given = (self.name, *dict(self.translations).values(), *self.synonyms)
        name, *synonyms = (re.sub(r"[_\s]+", " ", each).strip() for each in given)
        return tuple(dict.fromkeys([name or self.code.replace("_", " "), *filter(None, synonyms)]))


class Labels:
    """An immutable vocabulary of labels, in the order given.

    Args:
        labels: `Label`s, or bare codes.
        is_thesaurus: Whether its parents are broader terms, as in SKOS, which a text need not have.
        retired: Deprecated labels to know without listing them. `in`, `[]`, `resolve`, `select`
            and `|` find them, whereas iterating, `len`, `codes` and `names` do not.
        language: That of its names, if you chose it. Otherwise a model shows them in the
            language that its training texts mention most.

    Raises:
        InputError: A code is listed twice, or the parents form a cycle.

    Example:

    >>> labels = Labels([Label("823", "Fiction"), Label("823.9", "Fantasy", parents=["823"])])
    >>> labels["823.9"].name, labels.hierarchy.parents("823.9")
    ('Fantasy', ('823',))
    """

    # The readers build on this module, so the package's root supplies the one for `read`.
    _reader: ClassVar[Callable[..., "Labels"]]
    language: str | None = None

    def __init__(
        self,
        labels: Iterable[Label | str] = (),
        is_thesaurus: bool = False,
        retired: Iterable[Label] = (),
        language: str | None = None,
    ) -> None:
        if isinstance(labels, str | os.PathLike):
            raise InputError(f"`Labels.read` opens a file. Received: Labels({labels!r})")
        self.is_thesaurus, self.language = is_thesaurus, language
        self._labels: dict[str, Label] = {}
        for each in labels:
            label = each if isinstance(each, Label) else Label(each)
            if self._labels.setdefault(label.code, label) is not label:
                raise InputError(f"Expected each label once. Received twice: {label.code!r}")
        self._known = {label.code: label for label in retired} | self._labels
        self._hierarchy = Hierarchy((up, label.code) for label in self for up in label.parents)

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        language: str | None = None,
        options: Any = None,
    ) -> "Labels":
        """Reads a table, one of Annif's vocabularies, or SKOS.

        Args:
            path: A table has the column `label`, and any of `name`, `synonyms`, `description`
                and `parent`.
            language: A code such as "en", for a file that has names in several languages.
            options: A `ReadOptions`, for where a table is ambiguous.

        Returns:
            The vocabulary.
        """
        return cls._reader(path, language, options)

    @functools.cached_property
    def codes(self) -> tuple[str, ...]:
        """Each label as the data spells it."""
        return tuple(self._labels)

    @property
    def retired(self) -> tuple[Label, ...]:
        """Every deprecated label that it knows."""
        return tuple(label for label in self._known.values() if label.deprecated)

    @property
    def hierarchy(self) -> Hierarchy:
        """The graph that the labels' parents make."""
        return self._hierarchy

    def names(self, language: str | None = None) -> dict[str, str]:
        """Looks up the labels' names.

        Args:
            language: A code such as "en". A label with no name in it keeps its usual name.

        Returns:
            Each name that differs from its label's code, by that code.
        """
        tag = re.split("[-_]", language or "")[0].lower()
        named = ((x.code, dict(x.translations).get(tag, x.name)) for x in self)
        return {code: name for code, name in named if name not in ("", code)}

    def notations(self) -> dict[str, str]:
        """Looks up the labels' numbers in their classification.

        Returns:
            The notation of each label that has one, by its code.
        """
        return {label.code: label.notation for label in self if label.notation}

    def resolve(self, spellings: Iterable[str]) -> list[str]:
        """Finds the labels that a text's labels stand for.

        Args:
            spellings: Codes, or names that only one label has. Anything else stays as it is.

        Returns:
            The codes, with each retired label's replacements in its place.

        >>> old = Label("w", "Wireless", deprecated=True, replaced_by=["r"])
        >>> Labels([old, Label("r", "Radio"), Label("b", "Boats")]).resolve(["w", "boats", "x"])
        ['b', 'x', 'r']
        """
        known = (x if x in self else self._code_of.get(x.casefold(), x) for x in spellings)
        codes = list(dict.fromkeys(known))
        for code in codes:  # The list is also the queue, since a replacement may be retired too.
            if code in self and self[code].deprecated:
                codes += [each for each in self[code].replaced_by if each not in codes]
        return [code for code in codes if code not in self or not self[code].deprecated]

    @functools.cached_property
    def _code_of(self) -> dict[str, str]:
        """Each name that only one label has. A preferred name comes before a synonym."""
        owners: dict[str, dict[tuple[bool, bool], set[str]]] = {}
        for label in self._known.values():
            preferred = {label.name, *dict(label.translations).values()} - {""}
            for name in (*preferred, *label.synonyms):
                rank = label.deprecated, name not in preferred
                owners.setdefault(name.casefold(), {}).setdefault(rank, set()).add(label.code)
        best = {name: ranks[min(ranks)] for name, ranks in owners.items()}
        return {name: min(codes) for name, codes in best.items() if len(codes) == 1}

    def select(self, codes: Iterable[str]) -> "Labels":
        """Picks some of the labels.

        Args:
            codes: Which, and in what order. One that the vocabulary lacks becomes a bare code.

        Returns:
            A vocabulary of those.
        """
        chosen = (self._known.get(code, code) for code in codes)
        return Labels(chosen, self.is_thesaurus, self.retired, self.language)

    def __or__(self, newer: "Labels") -> "Labels":
        """Adds the labels of `newer`. Where both have a label, what `newer` states wins."""
        if not isinstance(newer, Labels):
            return NotImplemented
        merged = dict(self._labels)
        for label in [*newer, *(each for each in newer.retired if each.code in merged)]:
            stated = {field: value for field, value in vars(label).items() if value}
            merged[label.code] = dataclasses.replace(merged.get(label.code, label), **stated)
        is_thesaurus = self.is_thesaurus or newer.is_thesaurus
        retired, language = self.retired + newer.retired, newer.language or self.language
        return Labels(merged.values(), is_thesaurus, retired, language)

    def __getitem__(self, code: str) -> Label:
        return self._known[code]

    def __contains__(self, code: object) -> bool:
        return code in self._known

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
