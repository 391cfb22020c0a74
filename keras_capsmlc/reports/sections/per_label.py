"""Each label's figures, and those of the labels with no, few and many training texts."""

import numpy as np

from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.measures import ndcg_at_k
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.reports import page

_ROWS_AT_FIRST = 15
_MOST_FEW = 10


def label_table(report: Report) -> str:
    """Every label, commonest first."""
    truth = report.truth
    counts = Matches.by_label(truth.chosen(report.ranking), truth.matrix)
    columns = {
        "True": [f"{count:,}" for count in counts.true.tolist()],
        "Chosen": [f"{count:,}" for count in counts.chosen.tolist()],
        "Training texts": [f"{count:,}" for count in truth.train_counts.tolist()],
        "Precision": _shares(counts.right, counts.chosen),
        "Recall": _shares(counts.right, counts.true),
        "F1": _f1(counts),
    }
    if report.baseline is not None:
        columns["Baseline F1"] = _f1(Matches.by_label(truth.chosen(report.baseline), truth.matrix))
    marks = ["tail" * tail for tail in truth.tail[: truth.num_classes].tolist()]
    marks += ["not in the model"] * (len(truth.names) - truth.num_classes)
    order = np.lexsort((-truth.train_counts, -counts.true)).tolist()
    labels = [(report.shown[label], marks[label]) for label in order]
    figures = {name: [column[label] for label in order] for name, column in columns.items()}
    return page.note(
        "True counts these texts that have the label, and Chosen those that the model gave it to. "
        "Precision, recall and F1 are in percent. Select a heading to sort."
    ) + page.listing(labels, figures, _ROWS_AT_FIRST, bar="F1")


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[str]:
    pairs = zip(parts.tolist(), wholes.tolist(), strict=True)
    return [page.percent(part / whole if whole else None) for part, whole in pairs]


def _f1(counts: Matches) -> list[str]:
    return _shares(2 * counts.right, counts.chosen + counts.true)


def by_training_texts(report: Report) -> str:
    """The scores of each group of labels."""
    truth, trained = report.truth, report.truth.train_counts
    is_known = np.arange(len(truth.names)) < truth.num_classes
    groups = {
        "No texts": is_known & (trained == 0),
        f"Few: 1 to {_MOST_FEW}": (trained > 0) & (trained <= _MOST_FEW),
        f"Many: over {_MOST_FEW}": trained > _MOST_FEW,
    }
    groups |= {} if is_known.all() else {"Not in the model": ~is_known}
    counts = [
        Matches.by_label(truth.chosen(each), truth.matrix) for each in report.rankings.values()
    ]
    rows = []
    for name, where in groups.items():
        own, *others = (each.micro(where) for each in counts)
        order = ndcg_at_k(report.ranking, truth, 5, where)
        shares = own.precision, own.recall, own.f1, *(other.f1 for other in others), order
        rows.append([name, f"{own.size:,}", f"{own.support:,}", *map(page.percent, shares)])
    baseline = ["Baseline F1"] * (len(counts) > 1)
    header = ["Training texts", "Labels", "True", "Precision", "Recall", "F1", *baseline, "nDCG@5"]
    return page.table(header, rows) + page.note(
        "A label with no training texts is known from the vocabulary alone. True counts how often "
        "these texts have a group's labels. Precision, recall and F1 pool the group, and nDCG@5 "
        "ranks its labels among themselves, over the texts that have one."
    )
