"""Each label's figures, and those of the labels with no, few and many training texts."""

from dataclasses import replace

import numpy as np

from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.measures import ndcg_at_k
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.reports import page

_ROWS_AT_FIRST = 15
_MOST_FEW = 10
_COUNTS = {"True": "true", "Chosen": "chosen", "Training texts": "training_texts"}


def label_table(report: Report) -> str:
    """Every label, commonest first."""
    truth, rows = report.truth, list(report.per_label.values())
    order = np.lexsort((-truth.train_counts, -truth.support)).tolist()
    columns = {title: [f"{rows[n][key]:,}" for n in order] for title, key in _COUNTS.items()}
    for title in ("Precision", "Recall", "F1"):
        columns[title] = [page.percent(rows[n][title.lower()]) for n in order]
    if report.baseline is not None:
        others = list(replace(report, ranking=report.baseline).per_label.values())
        columns["Baseline F1"] = [page.percent(others[n]["f1"]) for n in order]
    marks = ["rare" if is_rare else "" for is_rare in truth.tail[: truth.num_classes]]
    marks += ["not in the model"] * (len(truth.names) - truth.num_classes)
    labels = [(report.shown[n], marks[n]) for n in order]
    return page.note(
        "True is how many of these texts have the label, and Chosen is how many the model gave it "
        "to. Precision, recall and F1 are in percent. Select a heading to sort."
    ) + page.listing(labels, columns, _ROWS_AT_FIRST, bar="F1")


def by_training_texts(report: Report) -> str:
    """The scores of each group of labels."""
    truth, trained = report.truth, report.truth.train_counts
    is_known = np.arange(len(truth.names)) < truth.num_classes
    groups = {
        "No texts": is_known & (trained == 0),
        f"Few: 1 to {_MOST_FEW}": (trained > 0) & (trained <= _MOST_FEW),
        f"Many: over {_MOST_FEW}": trained > _MOST_FEW,
    }
    if not is_known.all():
        groups["Not in the model"] = ~is_known
    counts = [
        Matches.by_label(truth.chosen(each), truth.matrix) for each in report.rankings.values()
    ]
    rows = []
    for name, where in groups.items():
        own, *others = (each.micro(where) for each in counts)
        order = ndcg_at_k(report.ranking, truth, 5, where)
        shares = own.precision, own.recall, own.f1, *(other.f1 for other in others), order
        rows.append([name, f"{own.size:,}", f"{own.support:,}", *map(page.percent, shares)])
    baseline = [] if report.baseline is None else ["Baseline F1"]
    header = ["Training texts", "Labels", "True", "Precision", "Recall", "F1", *baseline, "nDCG@5"]
    return page.table(header, rows) + page.note(
        "The model knows a label with no training texts only by its name and description. True is "
        "how often these texts have a label of the group. nDCG@5 ranks the group's labels among "
        "themselves, for the texts that have one."
    )
