"""Lays out a corpus's summary for a terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

from keras_capsmlc.support.printable import printable

_EXAMPLES = 3
_SHOWN_LABELS = 10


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
            yield (
                f"Texts that break the hierarchy: {hierarchy['texts_with_breaks']:,} "
                f"({', '.join(breaks[:_EXAMPLES])})"
            )
        if outside := hierarchy["labels_not_in_hierarchy"]:
            yield f"Labels with no parent or child: {_some(outside)}"


def _some(names: list[str]) -> str:
    more = ", ..." if len(names) > _EXAMPLES else ""
    return f"{len(names):,} ({', '.join(names[:_EXAMPLES])}{more})"
