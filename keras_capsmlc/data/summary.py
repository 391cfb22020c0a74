"""What `inspect` shows: a corpus's sizes, labels, repeats and breaks of the hierarchy."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, combinations
from typing import Any

from more_itertools import map_reduce, unique_everseen

from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.statistics import Tally, by_level, head_and_tail
from keras_capsmlc.data.vocabulary.hierarchy_check import hierarchy_warning
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.support.printable import aligned, printable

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
    is_implied = not vocabulary.is_thesaurus  # A text need not have its subjects' broader terms.
    readings = unique_everseen(corpus.readings, lambda each: f"{each.columns} {each.layout}")
    head, tail = head_and_tail(main.labels)
    shared = {(a, b): tallies[a].seen.keys() & tallies[b].seen for a, b in combinations(tallies, 2)}
    overlaps = [{"splits": [*pair], "texts": len(shared[pair])} for pair in shared if shared[pair]]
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
        "similar_labels": _similar(main.labels),
        "splits": {split: tally.describe(main.labels) for split, tally in tallies.items()},
        "overlaps": overlaps,
        "hierarchy": _check(hierarchy, tallies, main.labels, is_implied) if hierarchy else None,
    }


def _similar(labels: Iterable[str]) -> list[list[str]]:
    def plain(label: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")

    return [group for group in map_reduce(sorted(labels), plain).values() if len(group) > 1]


def _check(
    hierarchy: Hierarchy, tallies: Mapping[str, Tally], known: Mapping[str, int], is_implied: bool
) -> dict[str, Any]:
    checked = list(tallies.values()) if is_implied else []
    given = (set(labels) for tally in checked for labels in tally.label_sets.elements())
    edges = ((own, [(x, up) for x in sorted(own) for up in hierarchy.parents(x)]) for own in given)
    broken = [lacked for own, each in edges if (lacked := [x for x in each if x[1] not in own])]
    return {
        "warning": hierarchy_warning(hierarchy, *checked[0].matrix()) if checked else None,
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


def format_summary(summary: Mapping[str, Any]) -> str:
    """Lays out the result of `summarise` for a terminal."""
    table = [["", "Texts", "Labels", "Labels a text", "Words: median", "95%", "most"]]
    for name, split in summary["splits"].items():
        sizes = (f"{split[key]:,}" for key in ("texts", "distinct_labels"))
        words = (f"{split['words'][key]:,.0f}" for key in ("median", "p95", "max"))
        table.append([name, *sizes, f"{split['labels_per_text']['mean']:.2f}", *words])
    lines = [*summary.get("read", ()), "", *aligned(table).split("\n"), "", *_label_lines(summary)]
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
    hierarchy, vocabulary = summary["hierarchy"] or {}, summary.get("vocabulary") or {}
    if hierarchy.get("warning") not in (None, *(warned or ())):
        yield hierarchy["warning"]
    if broken := hierarchy.get("breaks"):
        breaks = [f"{each['label']} without {each['missing_parent']}" for each in broken]
        count, examples = hierarchy["texts_with_breaks"], ", ".join(breaks[:_EXAMPLES])
        yield f"Texts that break the hierarchy: {count:,} ({examples})"
    kinds = {f"in {x} but not in train": y["labels_not_in_train"] for x, y in splits.items()} | {
        "with one text": [label for label, count in summary["labels"].items() if count == 1],
        "spelled almost alike": [" / ".join(group) for group in summary["similar_labels"]],
        "that the vocabulary lacks": vocabulary.get("labels_not_in_vocabulary"),
        "with no parent or child": hierarchy.get("labels_not_in_hierarchy"),
    }
    for kind, names in kinds.items():
        if names:
            yield f"Labels {kind}: {len(names):,} ({listed(names, _EXAMPLES)})"
