"""The corpus statistics that the two papers print, each as its Table 1."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from statistics import fmean, pstdev
from typing import Any

from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.hierarchy import Hierarchy


def head_and_tail(counts: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Divides labels as Chen et al. do: a tail label has fewer texts than the mean label."""
    mean = _mean(counts.values())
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
    texts: Counter[str] = Counter()
    words: Counter[str] = Counter()
    train: Counter[str] = Counter()
    label_sets: Counter[frozenset[str]] = Counter()
    for split in corpus.splits:
        for record in corpus.records(split):
            texts[split] += 1
            words[split] += len(record.text.split())
            label_sets[frozenset(record.labels)] += 1
            if split == "train":
                train.update(record.labels)
    head, tail = head_and_tail(train)
    chen = {
        "N_train": texts["train"],
        "N_test": texts["test"],
        "W_train": words["train"] / max(texts["train"], 1),
        "W_test": words["test"] / max(texts["test"], 1),
        "L": train.total() / max(texts["train"], 1),
        "I": _mean(train.values()),
        "#H": len(head),
        "H": _mean([train[label] for label in head]),
        "#T": len(tail),
        "T": _mean([train[label] for label in tail]),
    }
    return {"chen": chen, "aly": _aly(label_sets, words.total(), corpus.hierarchy() or Hierarchy())}


def _aly(label_sets: Counter[frozenset[str]], words: int, hierarchy: Hierarchy) -> dict[str, Any]:
    closed: Counter[frozenset[str]] = Counter()
    labels: Counter[str] = Counter()
    for label_set, count in label_sets.items():
        names = hierarchy.close(label_set)
        closed[frozenset(names)] += count
        labels.update(dict.fromkeys(names, count))
    texts = closed.total()
    levels = Counter(map(hierarchy.depth, labels))
    entropy = -sum(count / texts * math.log(count / texts) for count in closed.values())
    return {
        "texts": texts,
        "mean_tokens": words / max(texts, 1),
        "classes": len(labels),
        "classes_by_level": [levels[depth] for depth in range(len(levels))],
        "mean_labels": labels.total() / max(texts, 1),
        "co_occurrences": len(closed),
        "co_occurrence_entropy": entropy / math.log(len(closed)) if len(closed) > 1 else 0.0,
        "texts_per_class_std": pstdev(labels.values()) if labels else 0.0,
    }


def _mean(values: Collection[int]) -> float:
    return fmean(values) if values else 0.0
