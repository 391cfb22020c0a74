"""Counts a corpus's texts and labels, for `inspect` and as the two papers do in their Table 1."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, combinations
from statistics import fmean, median, pstdev
from typing import Any

import numpy as np
import scipy.sparse
from more_itertools import map_reduce, unique_everseen

from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.record import Record
from keras_capsmlc.data.vocabulary.hierarchy_file import hierarchy_warning
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels, loose_spelling
from keras_capsmlc.support.printable import aligned, printable

_EXAMPLES, _EXCERPT, _SHOWN_LABELS = 3, 60, 10


class _SplitCounts:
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


def _by_level(hierarchy: Hierarchy, labels: Iterable[str]) -> list[int]:
    """Counts the labels at each depth."""
    levels = Counter(map(hierarchy.depth, labels))
    return [levels[depth] for depth in range(len(levels))]


def _head_and_tail(counts: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Divides labels as Chen et al. do: a tail label has fewer texts than the mean label."""
    mean = fmean(counts.values() or [0])
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    head = [label for label in labels if counts[label] >= mean]
    return head, labels[len(head) :]


def corpus_statistics(corpus: Corpus) -> dict[str, dict[str, Any]]:
    """Computes both papers' Table 1. Words are what white space separates.

    Args:
        corpus: The corpus, of which every split is read.

    Returns:
        Under `"chen"`, the columns of Chen et al. (2020) by their symbols: the texts
        (`N_train`, `N_test`) and their mean words (`W_train`, `W_test`); labels a training
        text (`L`); training texts a label (`I`); the numbers of head and tail labels (`#H`,
        `#T`) and their mean training texts (`H`, `T`).

        Under `"aly"`, the rows of Aly et al. (2019), over all splits, with each text's labels
        closed under the hierarchy. A co-occurrence is a distinct set of labels, and the
        entropy of those sets is divided by the logarithm of their number.
    """
    splits = {split: _SplitCounts(corpus.records(split), Labels()) for split in corpus.splits}
    first, test = (splits.get(split) or _SplitCounts((), Labels()) for split in ("train", "test"))
    head, tail = _head_and_tail(train := first.labels)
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


def _aly(splits: Collection[_SplitCounts], hierarchy: Hierarchy) -> dict[str, Any]:
    given = (labels for split in splits for labels in split.label_sets.elements())
    closed = Counter(frozenset(hierarchy.close(labels)) for labels in given)
    labels = Counter(label for each in closed.elements() for label in each)
    texts, words = closed.total(), sum(sum(split.words) for split in splits)
    entropy = -sum(count / texts * math.log(count / texts) for count in closed.values())
    return {
        "texts": texts,
        "mean_tokens": words / max(texts, 1),
        "classes": len(labels),
        "classes_by_level": _by_level(hierarchy, labels),
        "mean_labels": labels.total() / max(texts, 1),
        "co_occurrences": len(closed),
        "co_occurrence_entropy": entropy / math.log(len(closed)) if len(closed) > 1 else 0.0,
        "texts_per_class_std": pstdev(labels.values()) if labels else 0.0,
    }


def summarise(
    corpus: Corpus, hierarchy: Hierarchy | None = None, labels: Labels | None = None
) -> dict[str, Any]:
    """Reads every split once and describes it.

    Args:
        corpus: The corpus.
        hierarchy: The hierarchy to check the labels against. The default is the corpus's own.
        labels: The vocabulary to check them against. The default is the corpus's own.

    Returns:
        A dictionary that `json.dumps` accepts. `texts`, `labels` (commonest first), `head`,
        `tail` and `similar_labels` describe the training split, or the first split if there
        is none. `splits` describes each split, `overlaps` each pair that shares texts, and
        `hierarchy` and `vocabulary` are `None` if there is none. `columns` is the corpus's,
        and `read` has a sentence for each way in which a file was read.
    """
    vocabulary = labels or corpus.labels() or Labels()
    splits = {split: _SplitCounts(corpus.records(split), vocabulary) for split in corpus.splits}
    main = splits[corpus.splits[0]]
    hierarchy = hierarchy or corpus.hierarchy()
    if labels and labels.hierarchy.edges:
        hierarchy = labels.hierarchy | (hierarchy or Hierarchy())
    is_implied = not vocabulary.is_thesaurus  # A text need not have its subjects' broader terms.
    readings = unique_everseen(corpus.readings, lambda each: f"{each.columns} {each.layout}")
    head, tail = _head_and_tail(main.labels)
    shared = {(a, b): splits[a].seen.keys() & splits[b].seen for a, b in combinations(splits, 2)}
    overlaps = [{"splits": [*pair], "texts": len(shared[pair])} for pair in shared if shared[pair]]
    spellings = map_reduce(sorted(main.labels), loose_spelling).values()
    described = {
        "labels": len(vocabulary),
        "names": {code: name for code, name in vocabulary.names().items() if code in main.labels},
        "labels_not_in_vocabulary": sorted(main.labels.keys() - set(vocabulary.codes)),
        "labels_not_in_train": sorted(set(vocabulary.codes) - main.labels.keys()),
    }
    return {
        "texts": len(main.words),
        "labels": dict(sorted(main.labels.items(), key=lambda item: (-item[1], item[0]))),
        "columns": corpus.columns,
        "read": list(map(str, readings)),
        "vocabulary": described if vocabulary else None,
        "head": head,
        "tail": tail,
        "similar_labels": [group for group in spellings if len(group) > 1],
        "splits": {split: counts.describe(main.labels) for split, counts in splits.items()},
        "overlaps": overlaps,
        "hierarchy": _check(hierarchy, splits, main.labels, is_implied) if hierarchy else None,
    }


def _check(
    hierarchy: Hierarchy,
    splits: Mapping[str, _SplitCounts],
    known: Mapping[str, int],
    is_implied: bool,
) -> dict[str, Any]:
    checked = list(splits.values()) if is_implied else []
    given = (set(labels) for counts in checked for labels in counts.label_sets.elements())
    edges = ((own, [(x, up) for x in sorted(own) for up in hierarchy.parents(x)]) for own in given)
    broken = [lacked for own, each in edges if (lacked := [x for x in each if x[1] not in own])]
    return {
        "warning": hierarchy_warning(hierarchy, *checked[0].matrix()) if checked else None,
        "edges": len(hierarchy.edges),
        "labels_by_level": _by_level(hierarchy, hierarchy.labels),
        "labels_not_in_hierarchy": sorted(known.keys() - set(hierarchy.labels)),
        "labels_not_in_train": sorted(set(hierarchy.labels) - known.keys()),
        "texts_with_breaks": len(broken),
        "breaks": [
            {"label": label, "missing_parent": parent, "texts": count}
            for (label, parent), count in Counter(chain(*broken)).most_common()
        ],
    }


def format_summary(summary: Mapping[str, Any]) -> str:
    """Lays out a corpus's summary for a terminal.

    Args:
        summary: What `summarise` returns.

    Returns:
        The text that `capsmlc inspect` prints.
    """
    table = [["", "Texts", "Labels", "Labels per text", "Words: median", "95%", "most"]]
    for name, split in summary["splits"].items():
        sizes = (f"{split[key]:,}" for key in ("texts", "distinct_labels"))
        words = (f"{split['words'][key]:,.0f}" for key in ("median", "p95", "max"))
        table.append([name, *sizes, f"{split['labels_per_text']['mean']:.2f}", *words])
    lines = [*summary["read"], "", *aligned(table).split("\n"), "", *_label_lines(summary)]
    if hierarchy := summary["hierarchy"]:
        levels = ", ".join(f"{count:,}" for count in hierarchy["labels_by_level"])
        lines += ["", f"Hierarchy: {hierarchy['edges']:,} edges. Labels by level: {levels}."]
    if vocabulary := summary["vocabulary"]:
        unused = len(vocabulary["labels_not_in_train"])
        lines += ["", f"Vocabulary: {vocabulary['labels']:,} labels, {unused:,} with no text."]
    findings = [f"  - {finding}" for finding in _findings(summary)]
    lines += ["", "Worth a look:", *findings] if findings else ["", "Nothing looks amiss."]
    return "\n".join(map(printable, lines))


def _label_lines(summary: Mapping[str, Any]) -> list[str]:
    counts = summary["labels"]
    if not counts:
        return ["No text has a label."]
    names = (summary["vocabulary"] or {}).get("names", {})
    rows = [
        f"{count:>9,} {count / summary['texts']:>7.1%}  {label}  {names.get(label, '')}".rstrip()
        for label, count in counts.items()
    ]
    if len(rows) > 3 * _SHOWN_LABELS:
        hidden = f"{'':19}... {len(rows) - 2 * _SHOWN_LABELS:,} more, which --json lists"
        rows = [*rows[:_SHOWN_LABELS], hidden, *rows[-_SHOWN_LABELS:]]
    mean = sum(counts.values()) / len(counts)
    return [
        f"{'Texts':>9} {'Share':>7}  Label",
        *rows,
        "",
        f"Head labels: {len(summary['head']):,}. Tail labels, with fewer than the mean of "
        f"{mean:,.1f} texts: {len(summary['tail']):,}.",
    ]


def _findings(summary: Mapping[str, Any]) -> Iterable[str]:
    if warned := summary.get("warnings"):
        yield f"Warnings about the files, on standard error: {len(warned):,}"
    for name, split in (splits := summary["splits"]).items():
        if split["empty_texts"]:
            yield f"Empty texts in {name}: {split['empty_texts']:,}"
        if split["unlabelled_texts"]:
            yield f"Texts with no label in {name}: {split['unlabelled_texts']:,}"
        if split["duplicates"]:
            yield (
                f"Duplicate texts in {name}: {split['duplicates']:,}, of which "
                f"{split['duplicates_with_other_labels']:,} with other labels "
                f"(such as {split['duplicate_examples'][0]!r})"
            )
    for overlap in summary["overlaps"]:
        yield f"Texts in both {' and '.join(overlap['splits'])}: {overlap['texts']:,}"
    hierarchy, vocabulary = summary["hierarchy"] or {}, summary["vocabulary"] or {}
    if hierarchy.get("warning") not in (None, *(warned or ())):
        yield hierarchy["warning"]
    if broken := hierarchy.get("breaks"):
        breaks = [f"{each['label']} without {each['missing_parent']}" for each in broken]
        count, examples = hierarchy["texts_with_breaks"], ", ".join(breaks[:_EXAMPLES])
        yield f"Texts that have a label but not its parent: {count:,} ({examples})"
    kinds = {f"in {x} but not in train": y["labels_not_in_train"] for x, y in splits.items()} | {
        "with one text": [label for label, count in summary["labels"].items() if count == 1],
        "spelled almost alike": [" / ".join(group) for group in summary["similar_labels"]],
        "that the vocabulary lacks": vocabulary.get("labels_not_in_vocabulary"),
        "with no parent or child": hierarchy.get("labels_not_in_hierarchy"),
    }
    for kind, names in kinds.items():
        if names:
            yield f"Labels {kind}: {len(names):,} ({listed(names, _EXAMPLES)})"
