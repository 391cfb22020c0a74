"""The axes and the points of the evaluation page's line charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from keras_capsmlc.evaluation.reliability import CalibrationBin
from keras_capsmlc.evaluation.report import Report

_FIFTHS = (0, 0.2, 0.4, 0.6, 0.8, 1)


@dataclass(frozen=True)
class Axis:
    """A titled scale from its first tick to its last."""

    title: str
    ticks: Sequence[float]
    percent: bool = False

    @classmethod
    def around(
        cls, title: str, values: Sequence[float], percent: bool = False, whole: bool = False
    ) -> "Axis":
        """The axis with about five round ticks, whole numbers if asked, that covers `values`."""
        low, high = min(values), max(values)
        if math.isclose(low, high, rel_tol=1e-3, abs_tol=1e-9):
            reach = 1 if whole else abs(low) / 10 or 0.1
            low, high = max(low - reach, min(low, 0)), high + reach
            high = min(high, 1) if percent and low < 1 else high
        power = 10 ** math.floor(math.log10((high - low) / 6))
        step = next(power * m for m in (1, 2, 5, 10, 20) if power * m * 6 >= high - low)
        step = max(step, 1) if whole else step
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(title, [i * step for i in range(first, last + 1)], percent)

    @property
    def letters(self) -> int:
        """The length of the longest tick's label."""
        return max(len(self.label(tick)) for tick in self.ticks)

    def place(self, value: float, start: float, end: float) -> float:
        """Where `value` falls between two pixel positions."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + (end - start) * share, 1)

    def label(self, value: float) -> str:
        """`value` as this axis writes it."""
        return f"{100 * value:.4g}%" if self.percent else f"{value:.4g}"


Lines = dict[tuple[str, str], list[tuple[float, float]]]
"""Each line's points, by its CSS class and its name."""

Chart = tuple[Axis, Axis, Lines]


def automation_chart(report: Report) -> Chart | None:
    """Precision against the share of texts that get a label, as the threshold falls."""
    if not report.curves["Model"]:
        return None
    lines = {}
    for name, curve in report.curves.items():
        # Once every text has a label the line only drops straight down, squashing the rest.
        end = next((i for i, point in enumerate(curve) if point.share_tagged >= 0.995), len(curve))
        lines[name.lower(), name] = [(x.share_tagged, x.precision) for x in curve[: end + 1]]
    y = Axis.around("Precision", [*_heights(lines), 1], percent=True)
    return Axis("Texts that get a label", _FIFTHS, percent=True), y, lines


def calibration_chart(bins: list[CalibrationBin]) -> Chart:
    """Scores against how often labels with those scores are right."""
    lines = {("model", "Model"): [(each.score, each.right) for each in bins]}
    lines["guide", "Perfect calibration"] = [(0, 0), (1, 1)]
    return Axis("Score", _FIFTHS), Axis("Labels that are right", _FIFTHS, percent=True), lines


def training_charts(report: Report) -> dict[str, Chart]:
    """The loss, and nDCG@5 on validation beside the baseline's, at each epoch. By title."""
    charts, baseline = {}, (report.validation or {}).get("baseline") or {}
    for name, title in (("loss", "Training loss"), ("nDCG@5", "nDCG@5 on validation")):
        pairs = ((entry.get("epoch"), entry.get(name)) for entry in report.history)
        points = [(a, b) for a, b in pairs if a is not None and b is not None and math.isfinite(b)]
        if points:
            x = Axis.around("Epoch", [epoch for epoch, _ in points], whole=True)
            lines = {("model", "Model"): points}
            if (level := baseline.get(name)) is not None:
                lines["guide", "Baseline"] = [(x.ticks[0], level), (x.ticks[-1], level)]
            y = Axis.around(name.replace("loss", "Loss"), _heights(lines), percent=name != "loss")
            charts[title] = x, y, lines
    return charts


def _heights(lines: Lines) -> list[float]:
    return [y for points in lines.values() for _, y in points]
