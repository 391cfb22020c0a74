"""The model's commonest mistakes, and the likely mistakes in the given labels."""

from keras_capsmlc.evaluation import disagreements
from keras_capsmlc.evaluation.disagreements import Suspect
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.reports import page
from keras_capsmlc.support.printable import shortened

_AUDIT = (
    "To find mistakes there, run <code>capsmlc audit</code>, which judges each text by a "
    "model that has not seen it."
)
_EXCERPT = 190
_MOST_GIVEN = 6
_MOST_IN_MATRIX = 24


def confusions(report: Report) -> str:
    """Which labels are chosen when which others are missed."""
    names, support = report.shown, report.truth.support
    rows = [
        [
            page.chip(names[pair.missed]),
            page.chip(names[pair.chosen], "against"),
            f"{pair.count:,}",
            page.percent(pair.count / support[pair.missed]),
        ]
        for pair in disagreements.confusions(report.ranking, report.truth, report.hierarchy)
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
    """Texts whose given labels are worth a second look."""
    if (report.trained_share or 0) >= 0.5:
        return page.note(
            "The model learned from these texts, and so repeats the mistakes in their labels. "
            f"{_AUDIT}"
        )
    answers = report.ranking, report.truth, report.hierarchy
    missing = _list(report, disagreements.likely_missing(*answers), "for")
    wrong = _list(report, disagreements.likely_wrong(*answers), "against")
    return page.note(
        "Here the model disagrees most firmly with the labels in the file. Either may be wrong, "
        "so read the text before changing anything. Texts are numbered from 1, in the order read."
        + f" The model learned from some of them. {_AUDIT}" * report.is_of_training_texts
        + f" If these are its training texts, it repeats their mistakes. {_AUDIT}"
        * (report.trained_share is None)
    ) + page.columns(f"<h3>Perhaps missing</h3>{missing}", f"<h3>Perhaps wrong</h3>{wrong}")


def _list(report: Report, suspects: list[Suspect], kind: str) -> str:
    if not suspects:
        return page.note("None stands out.")
    return f'<ul class="suspects">{"".join(_item(report, s, kind) for s in suspects)}</ul>'


def _item(report: Report, suspect: Suspect, kind: str) -> str:
    names, matrix = report.shown, report.truth.matrix
    given = matrix.indices[matrix.indptr[suspect.row] : matrix.indptr[suspect.row + 1]]
    listed = ", ".join(f"<bdi>{page.escape(names[label])}</bdi>" for label in given[:_MOST_GIVEN])
    if len(given) > _MOST_GIVEN:
        listed += f" and {len(given) - _MOST_GIVEN:,} more"
    given_note = page.note(f"Given: {listed}" if listed else "Given no labels")
    score = "not among its best" if suspect.score is None else f"score {suspect.score:.3f}"
    excerpt = shortened(" ".join(report.texts[suspect.row].split()), _EXCERPT)
    return (
        f"<li>{page.chip(names[suspect.label], kind)}"
        f"<small>{score} · text {suspect.row + 1:,}</small>"
        f'<p dir="auto">{page.escape(excerpt)}</p>{given_note}</li>'
    )
