"""The charts: training, calibration, and precision against the share of texts tagged."""

import math

from keras_capsmlc.evaluation import reliability
from keras_capsmlc.evaluation.reliability import AutomationPoint
from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.reports import page
from keras_capsmlc.reports.charts import Axis, Line, line_chart
from keras_capsmlc.reports.terminal import outcome_rows, promise_in_words

_FIFTHS = (0, 0.2, 0.4, 0.6, 0.8, 1)


def training(report: Report) -> str:
    """The loss, and nDCG@5 on validation, at each epoch."""
    charts = []
    if losses := _history(report, "loss"):
        y = Axis.around("Loss", [loss for _, loss in losses])
        chart = line_chart(_epochs(losses), y, [Line("Model", losses)])
        charts.append(f"<h3>Training loss</h3>{chart}")
    if gains := _history(report, "nDCG@5"):
        x, lines = _epochs(gains), [Line("Model", gains)]
        level = ((report.validation or {}).get("baseline") or {}).get("nDCG@5")
        if level is not None:
            lines.append(Line("Baseline", [(x.ticks[0], level), (x.ticks[-1], level)], "guide"))
        y = Axis.around("nDCG@5", [b for line in lines for _, b in line.points], percent=True)
        charts.append(f"<h3>nDCG@5 on validation</h3>{line_chart(x, y, lines)}")
    return (
        page.columns(*charts)
        if charts
        else page.note("This model was not trained in epochs, so it has no learning curve.")
    )


def calibration(report: Report) -> str:
    """Scores against how often labels with those scores are right."""
    bins = reliability.calibration(report.ranking, report.truth)
    if not bins:
        return page.note("These scores are not probabilities, so there is nothing to compare.")
    chart = line_chart(
        Axis("Score", _FIFTHS),
        Axis("Labels that are right", _FIFTHS, percent=True),
        [
            Line("Model", [(b.score, b.right) for b in bins]),
            Line("Perfect calibration", [(0, 0), (1, 1)], "guide"),
        ],
    )
    rows = [
        [f"{b.start:.1f} – {b.start + 0.1:.1f}", f"{b.count:,}", page.percent(b.right)]
        for b in reversed(bins)
    ]
    note = (
        "A score of 0.8 should be right 80% of the time. Below the diagonal, scores are too high."
    )
    if (error := reliability.calibration_error(bins)) is not None:
        note += f" For scores of 0.1 or more, the mean gap is {page.percent(error)} points."
    return page.columns(chart + page.note(note), page.table(["Score", "Labels", "Right, %"], rows))


def automation(report: Report) -> str:
    """Precision against the share of texts that get a label, as the threshold falls."""
    curves = report.curves
    if not curves["Model"]:
        return page.note("These texts have no labels to measure precision against.")
    lines = [Line(name, _until_all_tagged(curve), name.lower()) for name, curve in curves.items()]
    precisions = [precision for line in lines for _, precision in line.points]
    chart = line_chart(
        Axis("Texts that get a label", _FIFTHS, percent=True),
        Axis.around("Precision", [*precisions, 1], percent=True),
        lines,
    )
    table = page.table(
        ["Target", "Threshold", "Precision, %", "Texts tagged, %", "Recall, %"],
        [_target_row(x, report.thresholds.get(x)) for x in reliability.TARGET_PRECISIONS],
    )
    advice = page.note(
        "A higher threshold makes fewer mistakes, and leaves more texts with no label for a person "
        "to tag. To use a row, give <code>--threshold</code> with <code>--allow_empty</code>. "
        "<code>--precision</code> is more careful: it takes its threshold from the validation "
        "texts, with a margin, and gives no label to an unfamiliar text."
    )
    return _promise(report) + page.columns(chart, table + advice)


def _promise(report: Report) -> str:
    if report.promise is None:
        return ""
    header, *rows = outcome_rows(report.promise)
    return page.columns(promise_in_words(report.promise), page.table(header, rows))


def _history(report: Report, name: str) -> list[tuple[float, float]]:
    pairs = ((entry.get("epoch"), entry.get(name)) for entry in report.history)
    return [(a, b) for a, b in pairs if a is not None and b is not None and math.isfinite(b)]


def _epochs(points: list[tuple[float, float]]) -> Axis:
    return Axis.around("Epoch", [epoch for epoch, _ in points], whole=True)


def _until_all_tagged(curve: list[AutomationPoint]) -> list[tuple[float, float]]:
    """Once every text has a label the line only drops straight down, squashing the rest."""
    end = next((i for i, point in enumerate(curve) if point.share_tagged >= 0.995), len(curve))
    return [(point.share_tagged, point.precision) for point in curve[: end + 1]]


def _target_row(target: float, point: AutomationPoint | None) -> list[str]:
    if point is None:
        return [f"{target:.0%}", "not reached", *[page.MISSING] * 3]
    shares = map(page.percent, (point.precision, point.share_tagged, point.recall))
    return [f"{target:.0%}", _typeable(point.threshold), *shares]


def _typeable(threshold: float) -> str:
    """Few digits, yet enough near 0 and 1, and rounded down so that no label drops out."""
    room = min(abs(threshold), abs(1 - threshold)) or 1
    decimals = max(3, 1 - math.floor(math.log10(room)))
    return f"{math.floor(threshold * 10**decimals) / 10**decimals:.{decimals}f}"
