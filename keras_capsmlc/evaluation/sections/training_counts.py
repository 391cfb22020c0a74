"""Labels with no, few and many training texts, apart."""

import numpy as np

from keras_capsmlc.evaluation import page
from keras_capsmlc.evaluation.counts import Counts
from keras_capsmlc.evaluation.rank_metrics import ndcg_at_k
from keras_capsmlc.evaluation.report import Report

_MOST_FEW = 10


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
        Counts.by_label(truth.chosen(each), truth.matrix) for each in report.rankings.values()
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
