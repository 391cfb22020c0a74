"""What a user gives a run to learn from, and the one pass in which it is read."""

import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from keras_capsmlc.data import Record
from keras_capsmlc.data.record import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.job import Split
from keras_capsmlc.support.digest import digest_of
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.text.lone_words import Knows, without_lone_words
from keras_capsmlc.text.texts import Texts


@dataclasses.dataclass(frozen=True, slots=True)
class Weighted(Record):
    """A record that counts as `weight` texts."""

    weight: float = 1.0

    @classmethod
    def of(cls, records: Sequence[Record], sample_weight: Any) -> list[Self]:
        """Returns the records whose weight is above 0."""
        try:
            weights = np.asarray(sample_weight, float)
        except (TypeError, ValueError):
            weights = np.array(np.nan)
        if weights.shape != (len(records),) or not np.all((weights >= 0) & np.isfinite(weights)):
            raise InputError(
                f"Expected a number from 0 for each of {len(records):,} texts. "
                f"Received: sample_weight={sample_weight!r:.80}"
            )
        pairs = zip(records, weights.tolist(), strict=True)
        return [cls(each.text, each.labels, weight=weight) for each, weight in pairs if weight]


@dataclasses.dataclass(frozen=True)
class Labelled:
    """Texts with their labels as given, before the model's labels are known.

    Attributes:
        texts: The texts.
        given: `[texts, len(codes)]`, 1 where a text has a label.
        codes: The labels, in the order met.
        digest: Of the texts and their labels.
        weights: How much each text counts, where not all count as one.
        unlisted: Where each label that the vocabulary lacks was found.
    """

    texts: Texts
    given: scipy.sparse.csr_array
    codes: list[str]
    digest: str
    weights: np.ndarray | None
    unlisted: dict[str, list[str]]

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def is_blank(self) -> np.ndarray:
        """`[texts]`: whether each has no label."""
        return np.diff(self.given.indptr) == 0

    @classmethod
    def read(cls, records: Iterable[Record], vocabulary: Labels, progress: Progress) -> Self:
        """Reads records once. A label's name, or a retired label, stands for the label."""
        labels, digest = Rows(np.int32), hashlib.sha256()
        codes: dict[str, int] = {}
        weights: list[float] = []
        unlisted: dict[str, list[str]] = {}

        def texts() -> Iterator[list[str]]:
            with progress.bar("Reading", unit=" texts") as bar:
                for chunk in chunks(records):
                    digest.update(json.dumps([(each.text, each.labels) for each in chunk]).encode())
                    lists = [
                        vocabulary.resolve(x.labels) if vocabulary else x.labels for x in chunk
                    ]
                    places = [codes.setdefault(code, len(codes)) for own in lists for code in own]
                    labels.append(np.array(places), list(map(len, lists)))
                    for number, (record, own) in enumerate(
                        zip(chunk, lists, strict=True), len(weights) + 1
                    ):
                        for code in (x for x in own if vocabulary and x not in vocabulary):
                            unlisted.setdefault(code, []).append(record.where or f"text {number}")
                    weights.extend(x.weight if isinstance(x, Weighted) else 1 for x in chunk)
                    yield [record.text for record in chunk]
                    bar.update(len(chunk))

        read = Texts.read(texts())
        places = labels.finish().values
        parts = (np.ones(len(places), np.float32), places, labels.starts)
        given = scipy.sparse.csr_array(parts, shape=(len(read), len(codes)))
        return cls(
            read,
            given,
            list(codes),
            digest.hexdigest(),
            np.array(weights) if set(weights) - {1} else None,
            unlisted,
        )

    def take(self, rows: np.ndarray) -> Self:
        """Returns some of the texts."""
        weights = None if self.weights is None else self.weights[rows]
        return dataclasses.replace(
            self, texts=self.texts.take(rows), given=self.given[rows], weights=weights
        )

    def lists(self, rows: np.ndarray) -> Iterator[list[str]]:
        """Yields the labels of some texts."""
        given = self.given[rows]
        for start, end in itertools.pairwise(given.indptr):
            yield [self.codes[place] for place in given.indices[start:end]]

    def split(self, labels: Labels) -> Split:
        """Numbers the labels as `labels` does, with ancestors added. Others are left out."""
        place = {code: index for index, code in enumerate(labels.codes)}
        implied = scipy.sparse.lil_array((len(self.codes), len(labels)), dtype=np.float32)
        for row, code in enumerate(self.codes):
            implied[row, [place[c] for c in labels.hierarchy.close([code]) if c in place]] = 1
        found = (self.given @ implied.tocsr() > 0).astype(np.float32).sorted_indices()
        # With wider indices than the features', a product would copy those into memory.
        found.indices, found.indptr = found.indices.astype(np.int32), found.indptr.astype(np.int32)
        return Split(self.texts, found, self.weights)


@dataclasses.dataclass(frozen=True)
class Material:
    """Each stream is read once.

    Attributes:
        records: The training texts.
        validation: Others, if the user has set any aside.
        unlabelled: Texts that nobody has labelled.
        off_topic: Texts on no known topic.
        vocabulary: Labels that belong to the model, with or without texts.
        find_hierarchy: Called once `records` are read, since their labels may imply it.
        find_columns: Likewise, returns the columns of the table that they came from.
    """

    records: Iterable[Record]
    validation: Iterable[Record] | None = None
    unlabelled: Iterable[str] = ()
    off_topic: Iterable[str] = ()
    vocabulary: Labels = dataclasses.field(default_factory=Labels)
    find_hierarchy: Callable[[], Hierarchy | None] = lambda: None
    find_columns: Callable[[], dict[str, Any] | None] = lambda: None


@dataclasses.dataclass(frozen=True)
class Read:
    """A `Material`, with its texts on disk."""

    training: Labelled
    validation: Labelled | None
    unlabelled: Texts
    off_topic: Texts
    vocabulary: Labels
    hierarchy: Hierarchy
    columns: dict[str, Any] | None
    set_digest: str | None

    def hiding_lone_words(
        self, labels: Labels, with_validation: bool, knows: Knows | None = None
    ) -> Self:
        """Hides them in all the texts that a model learns from. See `without_lone_words`."""
        held = self.validation if with_validation else None
        parts = [self.training.texts, self.unlabelled, *([held.texts] if held else [])]
        labels = Labels(self.training.codes) | labels
        names = Texts.read([[" ".join((*x.names, x.description)) for x in labels]])
        whole = without_lone_words(
            functools.reduce(Texts.joined, filter(None, parts)), names, knows
        )
        if len(whole) == len(self.training):
            return dataclasses.replace(
                self, training=dataclasses.replace(self.training, texts=whole)
            )
        rows = np.split(np.arange(len(whole)), np.cumsum([*map(len, parts)]))
        return dataclasses.replace(
            self,
            training=dataclasses.replace(self.training, texts=whole.take(rows[0])),
            unlabelled=whole.take(rows[1]),
            validation=dataclasses.replace(held, texts=whole.take(rows[2]))
            if held
            else self.validation,
        )

    def identity(self) -> dict[str, Any]:
        """Returns what a run must have in common with one that it resumes."""
        words = json.dumps([dataclasses.astuple(label) for label in self.vocabulary])
        return {
            "texts": [part and part.digest for part in (self.training, self.validation)],
            "unlabelled": hashlib.sha256(self.unlabelled.strings.values.data).hexdigest(),
            "labels": hashlib.sha256(words.encode()).hexdigest(),
            "hierarchy": self.hierarchy.edges,
        }


def read(material: Material, earlier: Labels, pooled: bool, progress: Progress) -> Read:
    """Reads the texts.

    Args:
        material: The texts.
        earlier: The labels of the model that is being updated.
        pooled: Whether the validation texts count as training texts.
        progress: Where to report.
    """
    records, held, known = material.records, material.validation, earlier | material.vocabulary
    if pooled:
        records, held = itertools.chain(records, held or ()), None
    training = Labelled.read(records, known, progress)
    if not (training.codes or (earlier and training)):
        raise InputError("Training needs texts with labels, and none has any.")
    validation = None if held is None else Labelled.read(held, known, progress)
    unlabelled, off_topic = (
        Texts.read(chunks((text for text in texts if text.strip()), str))
        for texts in (material.unlabelled, material.off_topic)
    )
    hierarchy, columns = material.find_hierarchy() or Hierarchy(), material.find_columns()
    digest = digest_of(map(training.texts.string, range(len(training))))
    return Read(
        training, validation, unlabelled, off_topic, material.vocabulary, hierarchy, columns, digest
    )
