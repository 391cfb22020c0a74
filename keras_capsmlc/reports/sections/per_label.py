"""Each label's figures, and those of the labels with no, few and many training texts."""

import numpy as np

from keras_capsmlc.evaluation.counts import Tally
from keras_capsmlc.evaluation.measures import ndcg_at_k
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.reports import page

_ROWS_AT_FIRST = 15
_MOST_FEW = 10


def label_table(report: Report) -> str:
    """Every label, commonest first. The page's script sorts, filters and reveals the rows."""
    truth = report.truth
    counts = Tally.by_label(truth.chosen(report.ranking), truth.matrix)
    columns = {
        "Training texts": [f"{count:,}" for count in truth.train_counts.tolist()],
        "True": [f"{count:,}" for count in counts.true.tolist()],
        "Chosen": [f"{count:,}" for count in counts.chosen.tolist()],
        "Precision": _shares(counts.right, counts.chosen),
        "Recall": _shares(counts.right, counts.true),
        "F1": [_with_bar(share) for share in _f1(counts)],
    }
    if report.baseline is not None:
        columns["Baseline F1"] = _f1(Tally.by_label(truth.chosen(report.baseline), truth.matrix))
    marks = ["<small>tail</small>" if tail else "" for tail in truth.tail[: truth.num_classes]]
    marks += ["<small>not in the model</small>"] * (len(truth.names) - truth.num_classes)
    rows = []
    for place, label in enumerate(np.lexsort((-truth.train_counts, -counts.true)).tolist()):
        cells = "".join(f"<td>{column[label]}</td>" for column in columns.values())
        rows.append(
            f"<tr{' hidden' * (place >= _ROWS_AT_FIRST)}><td class=name>"
            f"<bdi>{page.escape(report.shown[label])}</bdi>{marks[label]}</td>{cells}</tr>"
        )
    header = '<th class="name"><button>Label</button></th>' + "".join(
        f"<th{' aria-sort=descending' * (name == 'True')}><button>{name}</button></th>"
        for name in columns
    )
    note = page.note(
        "True counts these texts that have the label, and Chosen those that the model gave it to. "
        "Precision, recall and F1 are in percent. Click a heading to sort."
    )
    return note + (
        '<div class="controls"><input id="filter" type="search" placeholder="Filter by name" '
        'aria-label="Filter by name"><label><input id="present" type="checkbox"> '
        "Only labels that these texts have</label></div>"
        f'<div class="scroll"><table id="label-table" data-rows="{_ROWS_AT_FIRST}">'
        f"<thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
        '<div class="controls"><span id="shown" class="note" aria-live="polite"></span>'
        '<button id="more" hidden>Show more</button></div>'
        "<noscript><style>#label-table tr { display: table-row } .controls { display: none }"
        "</style></noscript>"
    )


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[str]:
    pairs = zip(parts.tolist(), wholes.tolist(), strict=True)
    return [page.percent(part / whole if whole else None) for part, whole in pairs]


def _f1(counts: Tally) -> list[str]:
    return _shares(2 * counts.right, counts.chosen + counts.true)


def _with_bar(share: str) -> str:
    width = "0" if share == page.MISSING else share
    return f'{share}<i class="bar" style="--share:{width}%"></i>'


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
    counts = [Tally.by_label(truth.chosen(each), truth.matrix) for each in report.rankings.values()]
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
