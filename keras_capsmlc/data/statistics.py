"""Counts a corpus's texts and labels, also as the two papers do in their Table 1."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean, median, pstdev
from typing import Any

import numpy as np
import scipy.sparse

from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.record import Record
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels

_EXAMPLES, _EXCERPT = 3, 60


class Tally:
    """The counts for one split. Texts are kept as digests, so that a large one fits in memory."""

    def __init__(self, records: Iterable[Record], vocabulary: Labels) -> None:
        self.words: list[int] = []
        self.label_sets: Counter[tuple[str, ...]] = Counter()
        self.seen: dict[bytes, int] = {}
        self._repeats: Counter[str] = Counter()
        self._conflicts = 0
        for record in records:
            words, labels = record.text.split(), tuple(sorted(vocabulary.resolve(record.labels)))
            self.words.append(len(words))
            self.label_sets[labels] += 1
            digest = hashlib.blake2b(" ".join(words).casefold().encode(), digest_size=12).digest()
            if digest in self.seen:
                self._repeats[" ".join(words)[:_EXCERPT]] += 1
                self._conflicts += self.seen[digest] != hash(labels)
            elif words:
                self.seen[digest] = hash(labels)
        self.labels = Counter(label for labels in self.label_sets.elements() for label in labels)

    def matrix(self) -> tuple[Any, list[str]]:
        """Returns `[texts, labels]`, and the label of each column."""
        places = {name: place for place, name in enumerate(self.labels)}
        cells = [(r, places[x]) for r, row in enumerate(self.label_sets.elements()) for x in row]
        shape, where = (len(self.words), len(places)), np.array(cells, int).reshape(-1, 2).T
        return scipy.sparse.coo_array((np.ones(len(cells)), where), shape), list(places)

    def describe(self, known: Mapping[str, int]) -> dict[str, Any]:
        """Returns the counts for JSON, given the training split's labels."""
        return {
            "texts": len(self.words),
            "distinct_labels": len(self.labels),
            "words": _spread(self.words),
            "labels_per_text": _spread(map(len, self.label_sets.elements())),
            "empty_texts": self.words.count(0),
            "unlabelled_texts": self.label_sets[()],
            "duplicates": self._repeats.total(),
            "duplicates_with_other_labels": self._conflicts,
            "duplicate_examples": list(self._repeats)[:_EXAMPLES],
            "labels_not_in_train": sorted(self.labels.keys() - known.keys()),
        }


def _spread(values: Iterable[int]) -> dict[str, float]:
    ordered = sorted(values) or [0]
    return {
        "min": ordered[0],
        "median": median(ordered),
        "mean": round(fmean(ordered), 2),
        "p95": ordered[len(ordered) * 95 // 100],
        "max": ordered[-1],
    }


def by_level(hierarchy: Hierarchy, labels: Iterable[str]) -> list[int]:
    """Counts the labels at each depth."""
    levels = Counter(map(hierarchy.depth, labels))
    return [levels[depth] for depth in range(len(levels))]


def head_and_tail(counts: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Divides labels as Chen et al. do: a tail label has fewer texts than the mean label."""
    mean = fmean(counts.values() or [0])
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    head = [label for label in labels if counts[label] >= mean]
    return head, labels[len(head) :]


def corpus_statistics(corpus: Corpus) -> dict[str, dict[str, Any]]:
    """Computes both papers' Table 1. Words are what white space separates.

    Returns:
        Under `"chen"`, the columns of Chen et al. (2020) by their symbols: the texts
        (`N_train`, `N_test`) and their mean words (`W_train`, `W_test`); labels a training
        text (`L`); training texts a label (`I`); the numbers of head and tail labels (`#H`,
        `#T`) and their mean training texts (`H`, `T`).

        Under `"aly"`, the rows of Aly et al. (2019), over all splits, with each text's labels
        closed under the hierarchy. A co-occurrence is a distinct set of labels, and the
        entropy of those sets is divided by the logarithm of their number.
    """
    splits = {split: Tally(corpus.records(split), Labels()) for split in corpus.splits}
    first, test = (splits.get(split) or Tally((), Labels()) for split in ("train", "test"))
    head, tail = head_and_tail(train := first.labels)
    chen = {
        "N_train": len(first.words),
        "N_test": len(test.words),
        "W_train": fmean(first.words or [0]),
        "W_test": fmean(test.words or [0]),
        "L": train.total() / max(len(first.words), 1),
        "I": fmean(train.values() or [0]),
        "#H": len(head),
        "H": fmean([train[label] for label in head] or [0]),
        "#T": len(tail),
        "T": fmean([train[label] for label in tail] or [0]),
    }
    return {"chen": chen, "aly": _aly(splits.values(), corpus.hierarchy() or Hierarchy())}


def _aly(splits: Collection[Tally], hierarchy: Hierarchy) -> dict[str, Any]:
    given = (labels for split in splits for labels in split.label_sets.elements())
    closed = Counter(frozenset(hierarchy.close(labels)) for labels in given)
    labels = Counter(label for each in closed.elements() for label in each)
    texts, words = closed.total(), sum(sum(split.words) for split in splits)
    entropy = -sum(count / texts * math.log(count / texts) for count in closed.values())
    return {
        "texts": texts,
        "mean_tokens": words / max(texts, 1),
        "classes": len(labels),
        "classes_by_level": by_level(hierarchy, labels),
        "mean_labels": labels.total() / max(texts, 1),
        "co_occurrences": len(closed),
        "co_occurrence_entropy": entropy / math.log(len(closed)) if len(closed) > 1 else 0.0,
        "texts_per_class_std": pstdev(labels.values()) if labels else 0.0,
    }
