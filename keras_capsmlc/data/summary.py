"""What `inspect` shows: a corpus's sizes, labels, repeats and breaks of the hierarchy."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, combinations
from typing import Any

from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.statistics import Tally, by_level, head_and_tail
from keras_capsmlc.data.vocabulary.hierarchy_check import hierarchy_warning
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.support.printable import printable

_EXAMPLES = 3
_SHOWN_LABELS = 10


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
    tallies = {split: Tally(corpus.records(split), vocabulary) for split in corpus.splits}
    main = tallies[corpus.splits[0]]
    hierarchy = hierarchy or corpus.hierarchy()
    if labels and labels.hierarchy.edges:
        hierarchy = labels.hierarchy | (hierarchy or Hierarchy())
    sentences: dict[str, str] = {}
    for reading in corpus.readings:
        sentences.setdefault(f"{reading.columns} {reading.layout}", str(reading))
    head, tail = head_and_tail(main.labels)
    shared = {(a, b): tallies[a].seen.keys() & tallies[b].seen for a, b in combinations(tallies, 2)}
    overlaps = [{"splits": [*pair], "texts": len(shared[pair])} for pair in shared if shared[pair]]
    return {
        "texts": len(main.words),
        "labels": dict(sorted(main.labels.items(), key=lambda item: (-item[1], item[0]))),
        "columns": corpus.columns,
        "read": list(sentences.values()),
        "vocabulary": _describe_vocabulary(vocabulary, main.labels) if vocabulary else None,
        "head": head,
        "tail": tail,
        "similar_labels": _similar(main.labels),
        "splits": {split: tally.describe(main.labels) for split, tally in tallies.items()},
        "overlaps": overlaps,
        "hierarchy": _check(hierarchy, tallies, main.labels) if hierarchy else None,
    }


def _similar(labels: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for label in sorted(labels):
        plain = unicodedata.normalize("NFKC", label).casefold()
        groups.setdefault(" ".join(plain.split()).rstrip("."), []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def _check(
    hierarchy: Hierarchy, tallies: Mapping[str, Tally], known: Mapping[str, int]
) -> dict[str, Any]:
    given = (set(labels) for tally in tallies.values() for labels in tally.label_sets.elements())
    edges = ((own, [(x, up) for x in sorted(own) for up in hierarchy.parents(x)]) for own in given)
    broken = [lacked for own, each in edges if (lacked := [x for x in each if x[1] not in own])]
    return {
        "warning": hierarchy_warning(hierarchy, *next(iter(tallies.values())).matrix()),
        "edges": len(hierarchy.edges),
        "labels_by_level": by_level(hierarchy, hierarchy.labels),
        "labels_not_in_hierarchy": sorted(known.keys() - set(hierarchy.labels)),
        "labels_not_in_train": sorted(set(hierarchy.labels) - known.keys()),
        "texts_with_breaks": len(broken),
        "breaks": [
            {"label": label, "missing_parent": parent, "texts": count}
            for (label, parent), count in Counter(chain(*broken)).most_common()
        ],
    }


def _describe_vocabulary(labels: Labels, known: Mapping[str, int]) -> dict[str, Any]:
    return {
        "labels": len(labels),
        "names": {code: name for code, name in labels.names().items() if code in known},
        "labels_not_in_vocabulary": sorted(known.keys() - set(labels.codes)),
        "labels_not_in_train": sorted(set(labels.codes) - known.keys()),
    }


def format_summary(summary: Mapping[str, Any]) -> str:
    """Lays out the result of `summarise` for a terminal."""
    lines = [
        *summary.get("read", ()),
        "",
        f"{'':12}{'Texts':>9}{'Labels':>9}{'Labels a text':>15}"
        f"{'Words: median':>15}{'95%':>7}{'most':>8}",
    ]
    for name, split in summary["splits"].items():
        words = split["words"]
        lines.append(
            f"{name:12}{split['texts']:>9,}{split['distinct_labels']:>9,}"
            f"{split['labels_per_text']['mean']:>15.2f}"
            f"{words['median']:>15,.0f}{words['p95']:>7,}{words['max']:>8,}"
        )
    lines += ["", *_label_lines(summary)]
    if hierarchy := summary["hierarchy"]:
        levels = ", ".join(f"{count:,}" for count in hierarchy["labels_by_level"])
        lines += ["", f"Hierarchy: {hierarchy['edges']:,} edges. Labels by level: {levels}."]
    if vocabulary := summary.get("vocabulary"):
        unused = len(vocabulary["labels_not_in_train"])
        lines += ["", f"Vocabulary: {vocabulary['labels']:,} labels, {unused:,} with no text."]
    findings = [f"  - {finding}" for finding in _findings(summary)]
    lines += ["", "Worth a look:", *findings] if findings else ["", "Nothing looks amiss."]
    return "\n".join(map(printable, lines))


def _label_lines(summary: Mapping[str, Any]) -> list[str]:
    counts = summary["labels"]
    if not counts:
        return ["No text has a label."]
    names = (summary.get("vocabulary") or {}).get("names", {})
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
    for name, split in summary["splits"].items():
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
        if split["labels_not_in_train"]:
            yield f"Labels in {name} but not in train: {_some(split['labels_not_in_train'])}"
    for overlap in summary["overlaps"]:
        yield f"Texts in both {' and '.join(overlap['splits'])}: {overlap['texts']:,}"
    if rare := [label for label, count in summary["labels"].items() if count == 1]:
        yield f"Labels with one text: {_some(rare)}"
    if similar := [" / ".join(group) for group in summary["similar_labels"]]:
        yield f"Labels spelled almost alike: {_some(similar)}"
    if unlisted := (summary.get("vocabulary") or {}).get("labels_not_in_vocabulary"):
        yield f"Labels that the vocabulary lacks: {_some(unlisted)}"
    if hierarchy := summary["hierarchy"]:
        if hierarchy.get("warning") not in (None, *(warned or ())):
            yield hierarchy["warning"]
        breaks = [f"{b['label']} without {b['missing_parent']}" for b in hierarchy["breaks"]]
        if breaks:
            count, examples = hierarchy["texts_with_breaks"], ", ".join(breaks[:_EXAMPLES])
            yield f"Texts that break the hierarchy: {count:,} ({examples})"
        if outside := hierarchy["labels_not_in_hierarchy"]:
            yield f"Labels with no parent or child: {_some(outside)}"


def _some(names: list[str]) -> str:
    more = ", ..." if len(names) > _EXAMPLES else ""
    return f"{len(names):,} ({', '.join(names[:_EXAMPLES])}{more})"
