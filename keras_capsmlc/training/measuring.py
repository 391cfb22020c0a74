"""Blends fitted sources into a pipeline, and measures it on the held-out texts."""

import dataclasses
from typing import Any, Self

from keras_capsmlc.evaluation import OperatingPoint, Ranking, Truth, figures, precision_curve
from keras_capsmlc.evaluation.operating_point import RAW_POINT
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.choosing import Chooser
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.textless import TextlessLabels
from keras_capsmlc.sources.job import Job
from keras_capsmlc.training.blending import HeldOut
from keras_capsmlc.training.fitting import Fits
from keras_capsmlc.training.settings import TrainerOptions


@dataclasses.dataclass(frozen=True)
class Judge:
    """What judges each pipeline of a run.

    Attributes:
        labels: The model's, with or without texts.
        truth: The held-out texts' labels.
        options: The run's.
        single_label: Whether a text gets one label or one path.
    """

    labels: Labels
    truth: Truth
    options: TrainerOptions
    single_label: bool

    def blended(self, fits: Fits, job: Job, textless: TextlessLabels | None) -> "Judged":
        """Fits the calibrations and the threshold on the held-out texts."""
        held = HeldOut.of(fits, self.truth, job.routed, textless)
        if self._is_raw(held):
            first, blend = held.uncalibrated(len(job.labels)), None
        else:
            first, blend = held.calibrations(job.training.counts, self.options.rich_calibration)
        correction = Correction.of(self.labels, self.options.correction, len(job.labels))
        parts = fits.sources[-1], first, blend, job.routed, job.encoder, correction
        return self.judged(Pipeline(len(self.labels), *parts, textless=textless), held)

    def judged(self, pipeline: Pipeline, held: HeldOut) -> "Judged":
        labels, chances = held.ranked(pipeline)
        point = RAW_POINT if self._is_raw(held) else held.best_point(labels, chances)
        counts = None
        if self.single_label:
            point = OperatingPoint(point.threshold)
            counts = self.truth.train_counts[: len(self.labels)].tolist()
        ranking = Ranking(*Chooser(self.labels, point, counts)(labels, chances))
        return Judged(pipeline, point, ranking, held)

    def with_platt_scaling(self) -> Self:
        options = dataclasses.replace(self.options, calibrate=True, rich_calibration=False)
        return dataclasses.replace(self, options=options)

    def _is_raw(self, held: HeldOut) -> bool:
        return not self.options.calibrate and len(held.scores.named) == 1


@dataclasses.dataclass(frozen=True)
class Judged:
    """A pipeline at its best threshold, and its answers for the held-out texts."""

    pipeline: Pipeline
    point: OperatingPoint
    ranking: Ranking
    held: HeldOut

    @property
    def figures(self) -> dict[str, float | None]:
        return figures(self.ranking, self.held.truth)


def measured(model: Judged, baseline: Judged | None) -> dict[str, Any]:
    """Returns what a saved model records of its held-out texts."""
    truth = model.held.truth
    found: dict[str, Any] = {
        "validation": {"model": model.figures, "baseline": baseline and baseline.figures},
        "held_out": len(truth),
        "precision_curve": precision_curve(model.ranking, truth),
        "candidate_recall": model.held.candidate_recall(model.pipeline.routed),
    }
    if baseline is not None and baseline.held is model.held:
        found |= {
            "baseline_threshold": baseline.point.threshold,
            "baseline_allows_empty": baseline.point.allow_empty,
            "baseline_precision_curve": precision_curve(baseline.ranking, truth),
        }
    return found
