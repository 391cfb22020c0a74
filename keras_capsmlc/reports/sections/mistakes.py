"""The model's commonest mistakes, and the likely mistakes in the given labels."""

from keras_capsmlc.evaluation.confusion import confused_pairs
from keras_capsmlc.evaluation.label_errors import doubts, suggested_labels
from keras_capsmlc.evaluation.reliability import calibration
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.reports import page

_AUDIT = (
    "A model repeats the mistakes in its own training texts. To check those, run "
    "<code>capsmlc audit</code>, which judges each text by a model that has not seen it."
)
_MOST_SUSPECTS, _MOST_IN_MATRIX = 12, 24


def confusions(report: Report) -> str:
    """Which labels are chosen when which others are missed."""
    names, support = report.shown, report.truth.support
    rows = [
        [
            page.chip(names[missed]),
            page.chip(names[chosen], "against"),
            f"{count:,}",
            page.percent(count / support[missed]),
        ]
        for missed, chosen, count in confused_pairs(report.ranking, report.truth, report.hierarchy)
    ]
    matrix = _matrix(report) if report.single_label else ""
    if not rows:
        return matrix + page.note("No text has both a missed label and a wrongly chosen one.")
    header = ["Missed", "Chosen instead", "Texts", "% of the missed label's texts"]
    note = "A pair counts when one text has the first label missed and the second wrongly chosen."
    if report.hierarchy is not None:
        note += " When a label and its ancestor are both in error, only the label counts."
    return matrix + page.table(header, rows, names=2) + page.note(note)


def _matrix(report: Report) -> str:
    labels, counts = report.confusion.most_confused(_MOST_IN_MATRIX)
    width = len(labels) + bool(counts[:, -1].any())
    rows = []
    for place, (label, row) in enumerate(zip(labels, counts.tolist(), strict=True)):
        cells = (
            f'<mark class="{"for" if column == place else "against"}" '
            f'style="--strength:{count / sum(row):.2f}">{count:,}</mark>'
            if count
            else "·"
            for column, count in enumerate(row[:width])
        )
        rows.append([f"{place + 1}. <bdi>{page.escape(report.shown[label])}</bdi>", *cells])
    header = ["True label", *[*map(str, range(1, len(labels) + 1)), "Other"][:width]]
    note = page.note(report.confusion.caption(len(labels)))
    table = page.scrolling("Confusion matrix", page.table(header, rows))
    return f'<div class="matrix">{table}{note}</div>'


def suspect_labels(report: Report) -> str:
    """The texts whose given labels `audit` would doubt most."""
    ranking, truth = report.ranking, report.truth
    if report.is_of_training_texts:
        return page.note(_AUDIT)
    if not calibration(ranking, truth):
        return page.note("These scores are not probabilities, so they cannot judge the labels.")
    # The model has no opinion of a label that it lacks.
    doubt = doubts(ranking, truth) * (truth.matrix[:, truth.num_classes :].sum(axis=1) == 0)
    hierarchy = report.hierarchy or Hierarchy()
    better = suggested_labels(ranking, truth, doubt, hierarchy, report.single_label)
    items = []
    for row in sorted(better, key=lambda row: -doubt[row])[:_MOST_SUSPECTS]:
        given = [truth.names[label] for label in truth.matrix[[row]].indices]
        sides = {
            "Given": page.chips(given, report.label_names, right=better[row]),
            "Likelier": page.chips(better[row], report.label_names, right=better[row]),
        }
        items.append(page.quoted_text(report.texts[row], f"text {row + 1:,}", sides))
    return page.note(
        "The model doubts the given labels of these texts most, and would remove the orange ones. "
        "The model may be the one that is wrong, so read each text before you change it. Texts are "
        f"numbered from 1, in the order read. {_AUDIT}"
    ) + page.text_list(items)
