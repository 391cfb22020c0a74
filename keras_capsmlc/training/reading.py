"""What a user gives a run to learn from, and the one pass in which it is read."""

import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse

from keras_capsmlc.data import Corpus, Record
from keras_capsmlc.data.in_memory import as_labels, as_texts
from keras_capsmlc.data.record import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.digest import digest_of
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.text.lone_words import Knows, without_lone_words
from keras_capsmlc.text.texts import Texts


class Material(NamedTuple):
    """The inputs of a run. Each stream is read once.

    Attributes:
        records: The training texts.
        validation: Others, if the user has set any aside.
        unlabelled: Texts that nobody has labelled.
        off_topic: Texts on no known topic.
        vocabulary: Labels that belong to the model, with or without texts.
        find_hierarchy: Called once `records` are read, since their labels may imply it.
        find_columns: Likewise, returns the columns of the table that they came from.
        weights: How much each of `records` counts, where not all count as one.
    """

    records: Iterable[Record]
    validation: Iterable[Record] | None = None
    unlabelled: Iterable[str] = ()
    off_topic: Iterable[str] = ()
    vocabulary: Labels = Labels()
    find_hierarchy: Callable[[], Hierarchy | None] = Hierarchy
    find_columns: Callable[[], dict[str, Any] | None] = lambda: None
    weights: np.ndarray | None = None

    @classmethod
    def of_corpus(cls, corpus: Corpus) -> Self:
        """Returns a corpus' training texts."""
        records = corpus.records("train")
        return cls(records, find_hierarchy=corpus.hierarchy, find_columns=lambda: corpus.columns)

    @classmethod
    def of_lists(cls, X: Any, y: Any, known: Iterable[str], sample_weight: Any = None) -> Self:
        """Returns texts that are in memory, less those of weight 0, given the `known` labels."""
        texts = as_texts(X)
        lists, hierarchy = as_labels(y, len(texts), known)
        try:
            weights = np.array([1] * len(texts) if sample_weight is None else sample_weight, float)
        except (TypeError, ValueError):
            weights = np.array(np.nan)
        is_valid = np.all((weights >= 0) & np.isfinite(weights)) and (weights.any() or not texts)
        if weights.shape != (len(texts),) or not is_valid:
            raise InputError(
                f"Expected a weight of 0 or more for each of the {len(texts):,} texts, not all 0. "
                f"Received: sample_weight={sample_weight!r:.80}"
            )
        records = list(itertools.compress(map(Record, texts, lists), weights))
        return cls(records, find_hierarchy=lambda: hierarchy, weights=weights[weights > 0])


class ReadTexts(NamedTuple):
    """A `Material`, with its texts on disk, and their labels as they were given.

    Attributes:
        unlisted: Where each label that the vocabulary lacks was found.
        digest: Of the labelled texts and their labels, by which a run knows the one it resumes.
        set_digests: That of the training texts, if they have one, by which a model knows them.
    """

    training: Split
    validation: Split | None
    unlabelled: Texts
    off_topic: Texts
    vocabulary: Labels
    hierarchy: Hierarchy
    columns: dict[str, Any] | None
    unlisted: dict[str, list[str]]
    digest: str
    set_digests: list[str]

    def hiding_lone_words(
        self, labels: Labels, with_validation: bool, knows: Knows | None = None
    ) -> Self:
        """Hides them in all the texts that a model learns from. See `without_lone_words`."""
        held = self.validation if with_validation else None
        parts = [self.training.texts, self.unlabelled, *([held.texts] if held else [])]
        labels = Labels(self.training.codes) | labels
        names = Texts.read([[" ".join((*x.names, x.description)) for x in labels]])
        whole = functools.reduce(Texts.joined, filter(None, parts))
        whole = without_lone_words(whole, names, knows)
        if len(whole) == len(self.training):
            return self._replace(training=dataclasses.replace(self.training, texts=whole))
        rows = np.split(np.arange(len(whole)), np.cumsum([*map(len, parts)]))
        training = dataclasses.replace(self.training, texts=whole.take(rows[0]))
        held = dataclasses.replace(held, texts=whole.take(rows[2])) if held else self.validation
        return self._replace(training=training, unlabelled=whole.take(rows[1]), validation=held)

    def truth(self, rows: np.ndarray, labels: Labels, counts: np.ndarray) -> Truth:
        """Returns the labels at some `rows` of the training and then the validation texts."""
        count = len(self.training)
        lists = self.training.lists(rows[rows < count])
        others = self.validation.lists(rows[rows >= count] - count) if self.validation else ()
        closed = map(labels.hierarchy.close, itertools.chain(lists, others))
        return Truth.of(closed, labels.codes, np.pad(counts, (0, len(labels) - len(counts))))

    def identity(self) -> dict[str, Any]:
        """Returns what a run must have in common with one that it resumes."""
        words = json.dumps([vars(label) for label in self.vocabulary])
        return {
            "texts": [self.digest, len(self.training)],
            "sample_weight": hashlib.sha256(self.training.all_weights().tobytes()).hexdigest(),
            "unlabelled": hashlib.sha256(self.unlabelled.strings.values.data).hexdigest(),
            "labels": hashlib.sha256(words.encode()).hexdigest(),
            "hierarchy": self.hierarchy.edges,
        }


def read(material: Material, earlier: Labels, pooled: bool, progress: Progress) -> ReadTexts:
    """Reads the texts. A label's name, or a retired label, stands for the label.

    Args:
        material: The texts.
        earlier: The labels of the model that is being updated.
        pooled: Whether the validation texts count as training texts.
        progress: Where to report.
    """
    records, held, known = material.records, material.validation, earlier | material.vocabulary
    if pooled:
        records, held = itertools.chain(records, held or ()), None
    unlisted: dict[str, list[str]] = {}
    digest = hashlib.sha256()

    def read_split(records: Iterable[Record]) -> Split:
        places = Rows(np.int32)
        codes: dict[str, int] = {}

        def texts() -> Iterator[list[str]]:
            numbers = itertools.count(1)
            with progress.bar("Reading", unit=" texts") as bar:
                for chunk in chunks(records):
                    digest.update(json.dumps([(each.text, each.labels) for each in chunk]).encode())
                    lists = [known.resolve(x.labels) if known else x.labels for x in chunk]
                    columns = [codes.setdefault(code, len(codes)) for own in lists for code in own]
                    places.append(np.array(columns), list(map(len, lists)))
                    for record, own, number in zip(chunk, lists, numbers, strict=False):
                        for code in (x for x in own if known and x not in known):
                            unlisted.setdefault(code, []).append(record.where or f"text {number}")
                    yield [record.text for record in chunk]
                    bar.update(len(chunk))

        found, columns = Texts.read(texts()), places.finish().values
        parts = np.ones(len(columns), np.float32), columns, places.starts
        labels = scipy.sparse.csr_array(parts, shape=(len(found), len(codes)))
        return Split(found, labels, list(codes), None, np.arange(len(found)))

    training = read_split(records)
    if not (training.codes or (earlier and training)):
        raise InputError("Training needs texts with labels, but none of these texts has a label.")
    if (weights := material.weights) is not None and np.any(weights != 1):
        weights = np.pad(weights, (0, len(training) - len(weights)), constant_values=1)
        training = dataclasses.replace(training, weights=weights)
    validation = None if held is None else read_split(held)
    unlabelled, off_topic = (
        Texts.read(chunks((text for text in texts if text.strip()), str))
        for texts in (material.unlabelled, material.off_topic)
    )
    set_digest = digest_of(map(training.texts.string, range(len(training))))
    hierarchy, columns = material.find_hierarchy() or Hierarchy(), material.find_columns()
    given = training, validation, unlabelled, off_topic, material.vocabulary, hierarchy, columns
    return ReadTexts(*given, unlisted, digest.hexdigest(), [set_digest] if set_digest else [])
