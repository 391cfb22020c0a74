"""What `capsmlc evaluate` and `capsmlc compare` print."""

import dataclasses
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from keras_capsmlc.evaluation.comparison import ChangedText, Comparison
from keras_capsmlc.evaluation.measures import Figures
from keras_capsmlc.evaluation.reliability import Promise
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.reports.page import counted
from keras_capsmlc.support.printable import aligned, beside, percent, printable, shortened, signed

_MOST_LABELS, _MOST_TEXTS = 8, 3
CLEAR_NOTE = (
    "a clear change: half a point or more, with an interval that does not include zero.\n"
    "Training again with another seed can also move a figure by a point or two."
)
MACRO_NOTE = "macro-F1 averages the labels that occur in the evaluated texts."
MATCHED_NOTE = (
    "At a target precision a doubtful text gets no label, which lowers accuracy and F1.\n"
    "To compare fairly, the baseline gives as many labels as the model: its highest-scoring ones."
)


def columns_of(text: str) -> int:
    """How many terminal columns `text` takes."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing)


def format_figures(
    columns: Mapping[str, Figures], intervals: Mapping[str, Sequence[float]] | None = None
) -> str:
    """Sets figures side by side.

    Args:
        columns: The figures to show under each heading.
        intervals: The first column's `bootstrap.intervals`, which then make a last column.

    Returns:
        An aligned table in percent, with no final newline.
    """
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    rows = [["%", *columns]]
    rows += [[name, *(percent(each.get(name)) for each in columns.values())] for name in names]
    if intervals:
        ranges = (" to ".join(map(percent, intervals.get(name, ()))) or "-" for name in names)
        for row, cell in zip(rows, [f"{rows[0][1]}, 95% interval", *ranges], strict=True):
            row.append(cell)
    return f"{aligned(rows)}\n\n{MACRO_NOTE}" if "macro-F1" in names else aligned(rows)


def format_report(report: Report) -> str:
    """Gives what `capsmlc evaluate` prints.

    Args:
        report: What `review.evaluate` returned.

    Returns:
        The figures beside the baseline's, any confusion matrix, and what a target precision gave.
    """
    titles = {"Model": "model", "Baseline": "tf-idf linear"}
    columns = {titles[name]: found for name, found in report.figures.items()}
    blocks = [format_figures(columns, report.intervals)]
    if report.matched_baseline:
        blocks.append(MATCHED_NOTE)
    if report.single_label:
        blocks.append(report.confusion.format(report.shown))
    if report.promise:
        blocks += [promise_in_words(report.promise), aligned(outcome_rows(report.promise))]
    return "\n\n".join(blocks)


def promise_in_words(promise: Promise) -> str:
    """Says whether the precision was reached, and on how many texts, a sentence to a line."""
    lines = [f"You asked for a precision of {100 * promise.asked:g}%."]
    if promise.interval is None:
        lines.append("No text was handled automatically, so the precision cannot be measured.")
    else:
        low, high = promise.interval
        verdict = "The target lies inside that interval, so more texts are needed to confirm it."
        if not low < promise.asked <= high:
            verdict = f"The target was {'met' if low >= promise.asked else 'missed'}."
        lines += [
            f"{percent(promise.share_routed)}% of the texts were handled automatically: they got "
            "a label and need no review.",
            f"{percent(promise.wholly_right)}% of those were wholly right, with no label wrong or "
            "missing.",
            f"{percent(promise.achieved)}% of the labels on them were right "
            f"(95% interval {percent(low)} to {percent(high)}).",
            verdict,
        ]
    if promise.blank:
        lines.append(f"These figures leave out {counted(promise.blank, 'blank text')}.")
    return "\n".join(lines)


def outcome_rows(promise: Promise) -> list[list[str]]:
    """A table, with its header, of what became of the texts with a true label and without."""
    groups = promise.with_labels, promise.without_labels
    counts = {"handled automatically": [group.routed for group in groups]}
    if any(group.unlabelled for group in groups):
        counts["no label, and no review"] = [group.unlabelled for group in groups]
    for reason in groups[0].review | groups[1].review:
        counts[f"needs review: {reason}"] = [group.review.get(reason, 0) for group in groups]
    rows = [["texts", "with a true label", "with no true label"]]
    for name, row in counts.items():
        pairs = zip(row, groups, strict=True)
        rows.append([name, *(f"{n:,} ({percent(n / x.texts)}%)" if n else "0" for n, x in pairs)])
    return rows


def report_json(report: Report, with_intervals: bool = False) -> dict[str, Any]:
    """Gives what `capsmlc evaluate --json` prints.

    Args:
        report: What `review.evaluate` returned.
        with_intervals: Whether to add `"intervals"`.

    Returns:
        The model's figures by name, `"per_label"` and `"thresholds"`, and where they apply,
        `"confusion"` and `"promise"`.
    """
    found: dict[str, Any] = {**report.figures["Model"], "per_label": report.per_label}
    found["thresholds"] = [{"target": x, **vars(point)} for x, point in report.thresholds.items()]
    if report.single_label:
        found["confusion"] = report.confusion.to_json(report.truth.names)
    if report.promise:
        found["promise"] = dataclasses.asdict(report.promise)
    return found | ({"intervals": report.intervals} if with_intervals else {})


def format_comparison(comparison: Comparison) -> str:
    """Gives what `capsmlc compare` prints.

    Args:
        comparison: What `review.compare` returned.

    Returns:
        The verdict, the figures, and the first labels and texts that got worse.
    """
    rows = [["%", "old", "new", "change", "95% interval", ""]]
    for name, old in comparison.old.figures.items():
        interval = " to ".join(map(signed, comparison.intervals.get(name, ())))
        cells = percent(old), percent(comparison.new.figures[name])
        mark = "" if comparison.judge(name) == "level" else "*"
        rows.append([name, *cells, signed(comparison.changes.get(name)), interval or "-", mark])
    blocks = [comparison.sentence, aligned(rows)]
    if any(row[-1] for row in rows):
        blocks.append(f"* marks {CLEAR_NOTE}")
    if comparison.left_out:
        blocks.append(printable(left_out_in_words(comparison)))
    return "\n\n".join([*blocks, _labels(comparison), _texts(comparison)])


def left_out_in_words(comparison: Comparison) -> str:
    """Names the labels on which neither model was judged."""
    shown = ", ".join(beside(label, comparison.label_names) for label in comparison.left_out)
    return (
        f"Both models are scored without {counted(len(comparison.left_out), 'label')} that one of "
        f"them excludes, or on which their hierarchies disagree: {shortened(shown, 200)}"
    )


def changes_in_words(comparison: Comparison) -> str:
    """Counts the texts whose answers changed."""
    gains = [text.gain for text in comparison.changed_texts]
    if not gains:
        return "No text's answer changed."
    return (
        f"The answer changed for {len(gains):,} of {len(comparison.texts):,} texts: "
        f"{sum(gain > 0 for gain in gains):,} better, {sum(gain < 0 for gain in gains):,} worse."
    )


def place_of(text: ChangedText) -> str:
    """Says where to find a text in its file."""
    return f"text {text.row:,}" if text.id is None else f"id {text.id}"


def _labels(comparison: Comparison) -> str:
    worse = comparison.worse_labels
    if not worse:
        return "No label's F1 fell."
    rows = [["label", "texts", "old F1", "new F1", ""]]
    for each in worse[:_MOST_LABELS]:
        name = shortened(printable(beside(each.label, comparison.label_names)), 60)
        cells = f"{each.texts:,}", percent(each.old), percent(each.new)
        rows.append([name, *cells, "significant" if each.clear else ""])
    clear = sum(each.clear for each in worse)
    heading = f"F1 fell for {counted(len(worse), 'label')}, significantly for {clear or 'none'}."
    if len(worse) > _MOST_LABELS:
        heading += f" The first {_MOST_LABELS}:"
    return f"{heading}\n{aligned(rows)}"


def _texts(comparison: Comparison) -> str:
    lines = [changes_in_words(comparison)]
    for text in comparison.changed_texts[:_MOST_TEXTS]:
        start = " ".join(comparison.texts[text.row - 1][:1000].split())
        lines.append(shortened(f"[{place_of(text)}] {start}", 96))
        for side, labels in (("true", text.true), ("old", text.old), ("new", text.new)):
            shown = ", ".join(beside(label, comparison.label_names) for label in labels)
            lines.append(f"  {side:4}  {shortened(shown, 200) or '(none)'}")
    return "\n".join(map(printable, lines))
