"""The figures that the evaluation page and the comparison page show."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from keras_capsmlc.evaluation import reliability
from keras_capsmlc.evaluation.comparison import Comparison
from keras_capsmlc.evaluation.confusion import confused_pairs
from keras_capsmlc.evaluation.counts import Matches, by_level, hierarchical_scores
from keras_capsmlc.evaluation.label_errors import doubts, suggested_labels
from keras_capsmlc.evaluation.measures import (
    Figures,
    head_and_tail,
    ndcg_at_k,
    propensity_scored_precision,
)
from keras_capsmlc.evaluation.report import TRAINED_ON_THESE, Report
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.reports import charts, terminal
from keras_capsmlc.reports.label_map import label_map
from keras_capsmlc.reports.page import percent, signed, write_page
from keras_capsmlc.support.printable import beside, printable

_MOST_FEW, _MOST_SUSPECTS = 10, 12
_WORDS = {"words": terminal, "TRAINED_ON_THESE": TRAINED_ON_THESE}


def write_report(path: str | os.PathLike[str], report: Report) -> None:
    """Writes `report` as one HTML page that needs no network and no other file.

    Args:
        path: The file to write.
        report: What `review.evaluate` returned.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not such a page.
    """
    ranking, truth, hierarchy = report.ranking, report.truth, report.hierarchy or Hierarchy()
    counts = {name: Matches.by_label(each, truth) for name, each in report.rankings.items()}
    bins = reliability.calibration(ranking, truth)
    write_page(
        path,
        f"{report.model_name} on {report.data_name}",
        "report.html",
        report=report,
        headline=_headline(report),
        automation=charts.automation_chart(report),
        targets=dict.fromkeys(reliability.TARGET_PRECISIONS) | report.thresholds,
        typeable=_typeable,
        bins=bins,
        calibration=charts.calibration_chart(bins),
        calibration_error=reliability.calibration_error(bins),
        labels=_label_rows(report),
        by_training_texts=_by_training_texts(report, counts),
        head_and_tail=_head_and_tail(report, counts),
        propensity=_propensity(report),
        hierarchical=_hierarchical(report, hierarchy),
        levels=by_level(ranking, truth, hierarchy),
        pairs=confused_pairs(ranking, truth, hierarchy),
        suspects=_suspects(report, hierarchy) if bins and not report.is_of_training_texts else [],
        training=charts.training_charts(report),
        map=label_map(report, hierarchy),
        **_WORDS,
    )


def write_comparison(path: str | os.PathLike[str], comparison: Comparison) -> None:
    """Writes `comparison` as one HTML page that needs no network and no other file.

    Args:
        path: The file to write.
        comparison: What `review.compare` returned.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not such a page.
    """
    old, new, labels = comparison.old, comparison.new, []
    known = set(new.truth.names[: new.truth.num_classes])
    for each in comparison.worse_labels:
        remarks = ["significant"] if each.clear else []
        if each.label not in known:
            remarks.append("not in the new model")
        name = printable(beside(each.label, comparison.label_names))
        f1 = percent(each.old), percent(each.new), signed(each.new - each.old)
        flips = f"{each.broken:,}", f"{each.mended:,}"
        labels.append([name, ", ".join(remarks), f"{each.texts:,}", *f1, *flips])
    rules = {f"{side} model": x.rule for side, x in (("Old", old), ("New", new)) if x.rule}
    reach = np.abs([*comparison.intervals.values()]).max(initial=0) or 1
    values = {"comparison": comparison, "labels": labels, "rules": rules, "reach": reach}
    write_page(path, f"{new.name} against {old.name}", "comparison.html", **values, **_WORDS)


def _headline(report: Report) -> dict[str, Figures]:
    """Where no baseline has ranked these texts, the figures from training stand in for it."""
    if report.baseline is not None:
        return dict(report.figures)
    measured = {name: (report.validation or {}).get(name) for name in ("model", "baseline")}
    columns = {f"Validation: {name}": column for name, column in measured.items() if column}
    return {"These texts": report.figures["Model"], **columns}


def _typeable(threshold: float) -> str:
    """Few digits, yet enough near 0 and 1, and rounded down so that no label drops out."""
    room = min(abs(threshold), abs(1 - threshold)) or 1
    decimals = max(3, 1 - math.floor(math.log10(room)))
    return f"{math.floor(threshold * 10**decimals) / 10**decimals:.{decimals}f}"


def _label_rows(report: Report) -> list[list[str]]:
    """Every label with a remark and its figures, commonest first."""
    truth, tail, rows = report.truth, report.truth.tail, []
    own, *others = (replace(report, ranking=x).per_label for x in report.rankings.values())
    for place in np.lexsort((-truth.train_counts, -truth.support)).tolist():
        label = truth.names[place]
        remark = "not in the model" if place >= truth.num_classes else "rare" if tail[place] else ""
        counts = (f"{own[label][key]:,}" for key in ("true", "chosen", "training_texts"))
        shares = [own[label][key] for key in ("precision", "recall", "f1")]
        shares += [other[label]["f1"] for other in others]
        rows.append([printable(report.shown[place]), remark, *counts, *map(percent, shares)])
    return rows


def _by_training_texts(report: Report, counts: dict[str, Matches]) -> dict[str, Any]:
    """For each group of labels, each ranking's scores and the model's nDCG@5."""
    truth, trained = report.truth, report.truth.train_counts
    is_known = np.arange(len(truth.names)) < truth.num_classes
    groups = {
        "No texts": is_known & (trained == 0),
        f"Few: 1 to {_MOST_FEW}": (trained > 0) & (trained <= _MOST_FEW),
        f"Many: over {_MOST_FEW}": trained > _MOST_FEW,
    }
    if not is_known.all():
        groups["Not in the model"] = ~is_known
    found = {}
    for group, where in groups.items():
        scores = {name: each.micro(where) for name, each in counts.items()}
        found[group] = scores, ndcg_at_k(report.ranking, truth, 5, where)
    return found


def _head_and_tail(report: Report, counts: dict[str, Matches]) -> dict[str, Figures]:
    truth, columns = report.truth, dict[str, Figures]()
    ndcg = {name: head_and_tail(ranking, truth) for name, ranking in report.rankings.items()}
    for group, where in (("Head", ~truth.tail), ("Tail", truth.tail)):
        for name, each in counts.items():
            f1 = {"micro-F1": each.micro(where).f1, "macro-F1": each.macro_f1(where)}
            title = group if name == "Model" else f"{group}, baseline"
            columns[title] = ndcg[name][group.lower()] | f1
    return columns


def _propensity(report: Report) -> dict[str, Figures]:
    truth = report.truth
    size = report.train_size or int(truth.train_counts.max(initial=0))
    return {
        name: {f"PSP@{k}": propensity_scored_precision(ranking, truth, k, size) for k in (1, 3, 5)}
        for name, ranking in report.rankings.items()
    }


def _hierarchical(report: Report, hierarchy: Hierarchy) -> dict[str, Figures]:
    found = {n: hierarchical_scores(x, report.truth, hierarchy) for n, x in report.rankings.items()}
    return {n: {"Precision": x.precision, "Recall": x.recall, "F1": x.f1} for n, x in found.items()}


def _suspects(report: Report, hierarchy: Hierarchy) -> list[tuple[int, list[str]]]:
    """The texts whose given labels `audit` would doubt most, with those that it would suggest."""
    ranking, truth = report.ranking, report.truth
    # The model has no opinion of a label that it lacks.
    doubt = doubts(ranking, truth) * (truth.matrix[:, truth.num_classes :].sum(axis=1) == 0)
    better = suggested_labels(ranking, truth, doubt, hierarchy, report.single_label)
    return sorted(better.items(), key=lambda item: -doubt[item[0]])[:_MOST_SUSPECTS]
