"""The tables of figures: headline, head against tail, and hierarchy."""

from collections.abc import Mapping

from keras_capsmlc.evaluation.bootstrap import Intervals
from keras_capsmlc.evaluation.breakdowns import by_level, hierarchical_scores
from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.measures import Figures, head_and_tail, propensity_scored_precision
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.reports import page
from keras_capsmlc.reports.terminal import MACRO_NOTE, MATCHED_NOTE

_MEANINGS = {
    "accuracy": "The chosen label, with any ancestors, is right",
    "P@1": "The best label is right",
    "P@3": "Right labels among the best three",
    "P@5": "Right labels among the best five",
    "nDCG@3": "Order of the best three, against a perfect one",
    "nDCG@5": "Order of the best five, against a perfect one",
    "micro-F1": "Precision and recall of all the chosen labels",
    "macro-F1": "The same, with each label counting equally",
    "subset accuracy": "No label of a text is wrong or missing",
    "tail nDCG@5": "Order of the rare labels among themselves",
}
_ON_CARDS = ("P@1", "nDCG@5", "micro-F1", "macro-F1")


def headline(report: Report) -> str:
    """The nine figures, beside the baseline's."""
    truth = report.truth
    here = report.figures
    shown: dict[str, Figures] = dict(here)
    notes = [f"All in percent. {MACRO_NOTE} There are {(truth.support > 0).sum():,} such labels."]
    if report.baseline is None:
        measured = report.validation or {}
        shown = {"These texts": here["Model"]} | {
            f"Validation: {name}": column
            for name in ("model", "baseline")
            if (column := measured.get(name))
        }
        if len(shown) > 1:
            notes.append("The validation columns were measured at training, on other texts.")
    compared = report.baseline is not None or len(shown) == 3
    if compared:
        notes.append("The baseline is a linear model on tf-idf.")
    if report.matched_baseline:
        notes.append(MATCHED_NOTE)
    if unlabelled := int((truth.sizes == 0).sum()):
        notes.append(f"P@k and nDCG leave out {page.counted(unlabelled, 'text')} with no label.")
    if unknown := len(truth.names) - truth.num_classes:
        notes.append(f"The model lacks {page.counted(unknown, 'label')}, counted as missed.")
    notes.append("The interval shows how far a figure might move on other such texts.")
    on_cards = ("accuracy", *_ON_CARDS[1:]) if report.single_label else _ON_CARDS
    cards = "".join(_card(name, here["Model"], here.get("Baseline")) for name in on_cards)
    table = _comparison(shown, _MEANINGS, compared, report.intervals)
    return f'<div class="cards">{cards}</div>{table}{page.note(" ".join(notes))}'


def head_against_tail(report: Report) -> str:
    """Common labels beside rare ones, and propensity-scored precision."""
    truth = report.truth
    parts = {name: _head_and_tail(ranking, truth) for name, ranking in report.rankings.items()}
    header = [
        group.capitalize() if name == "Model" else f"{group.capitalize()}, baseline"
        for group in ("head", "tail")
        for name in parts
    ]
    shown = [part[group] for group in ("head", "tail") for part in parts.values()]
    rows = [[name, *(page.percent(column[name]) for column in shown)] for name in shown[0]]
    tail, total = int(truth.tail.sum()), truth.matrix.nnz
    share = page.percent(truth.support[truth.tail].sum() / total) + "%" if total else "none"
    groups = page.table(["%", *header], rows) + page.note(
        "A tail label is a rare one: it has fewer training texts than the average label. Here "
        f"{tail:,} of {page.counted(len(truth.names), 'label')} are in the tail, and they make up "
        f"{share} of these texts' true labels. Each group is ranked on its own, for the texts that "
        "have one of its labels."
    )
    return page.columns(f"<h3>Head (common) against tail (rare)</h3>{groups}", _propensity(report))


def hierarchy_levels(report: Report) -> str:
    """Hierarchical F1, and the scores at each level."""
    hierarchy, truth = report.hierarchy, report.truth
    if hierarchy is None:
        return page.note("This model has no hierarchy, so hierarchical F1 is the same as micro-F1.")
    overall = {}
    for name, ranking in report.rankings.items():
        s = hierarchical_scores(ranking, truth, hierarchy)
        overall[name] = {"Precision": s.precision, "Recall": s.recall, "F1": s.f1}
    levels = [
        [str(level), f"{s.size:,}", *map(page.percent, (s.precision, s.recall, s.f1))]
        for level, s in by_level(report.ranking, truth, hierarchy).items()
    ]
    return page.columns(
        "<h3>Hierarchical F1</h3>"
        + _comparison(overall, {}, len(overall) > 1)
        + page.note(
            "Ancestors are added to the chosen and the true labels, so a near miss earns some "
            "credit. Where both already hold their ancestors, this equals micro-F1."
        ),
        "<h3>By level</h3>"
        + page.table(["Level", "Labels", "Precision", "Recall", "F1"], levels)
        + page.note("Level 1 holds the labels that have no parent."),
    )


def _head_and_tail(ranking: Ranking, truth: Truth) -> dict[str, dict[str, float | None]]:
    groups = head_and_tail(ranking, truth)
    counts = Matches.by_label(truth.chosen(ranking), truth.matrix)
    for name, where in (("head", ~truth.tail), ("tail", truth.tail)):
        groups[name] |= {"micro-F1": counts.micro(where).f1, "macro-F1": counts.macro_f1(where)}
    return groups


def _propensity(report: Report) -> str:
    truth = report.truth
    size = report.train_size or int(truth.train_counts.max(initial=0))
    shown = {
        name: {f"PSP@{k}": propensity_scored_precision(ranking, truth, k, size) for k in (1, 3, 5)}
        for name, ranking in report.rankings.items()
    }
    note = (
        "Precision in which a right label is worth more the rarer it was in training, as a share "
        "of what a perfect ranking would earn (Jain et al. 2016, A=0.55, B=1.5)."
    )
    if not report.train_size:
        note += " The commonest label's count stands in for the number of training texts."
    table = _comparison(shown, {}, len(shown) > 1)
    return f"<h3>Propensity-scored precision</h3>{table}{page.note(note)}"


def _comparison(
    columns: Mapping[str, Figures],
    meanings: Mapping[str, str],
    compared: bool,
    intervals: Intervals | None = None,
) -> str:
    """Columns of figures. If `compared`, the last two are the model's and the baseline's."""
    rows = []
    for name in next(iter(columns.values())):
        values = [column.get(name) for column in columns.values()]
        title = f"{name}<small>{meanings[name]}</small>" if meanings else name
        gain = [_gain(*values[-2:])] if compared else []
        rows.append([title, *map(page.percent, values), *gain])
        if intervals:
            rows[-1].append(" to ".join(map(page.percent, intervals.get(name, ()))) or page.MISSING)
    extras = ["Difference"] if compared else []
    if intervals:
        extras.append(f"{next(iter(columns))}, 95% interval")
    return page.table(["%", *columns, *extras], rows)


def _gain(model: float | None, baseline: float | None) -> str:
    if model is None or baseline is None:
        return page.MISSING
    points = page.signed(model - baseline)
    kind = "" if points == "+0.0" else "better" if model > baseline else "worse"
    return f'<span class="{kind}">{points}</span>'


def _card(name: str, model: Figures, baseline: Figures | None) -> str:
    beside = f"{_gain(model[name], baseline[name])} against the baseline" if baseline else ""
    return (
        f'<div class="card"><span>{name}</span><strong>{page.percent(model[name])}</strong>'
        f"<span>{beside}</span></div>"
    )
