"""What `capsmlc evaluate` prints."""

from typing import Any

from keras_capsmlc.evaluation.headline import format_figures
from keras_capsmlc.evaluation.report import Report


def format_report(report: Report) -> str:
    """The figures beside the baseline's and, for a single-label model, the confusion matrix."""
    titles = {"Model": "model", "Baseline": "tf-idf linear"}
    columns = {titles[name]: found for name, found in report.figures.items()}
    table = format_figures(columns, report.intervals)
    return f"{table}\n\n{report.confusion.format(report.shown)}" if report.single_label else table


def report_json(report: Report, with_intervals: bool = False) -> dict[str, Any]:
    """The model's figures by name, with `"confusion"` for a single-label model."""
    found: dict[str, Any] = dict(report.figures["Model"])
    if report.single_label:
        found["confusion"] = report.confusion.to_json(report.truth.names)
    return found | ({"intervals": report.intervals} if with_intervals else {})
