"""Chooses a pipeline's threshold and its gate, and measures it, on the held-out texts."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from keras_capsmlc.evaluation import (
    OperatingPoint,
    Ranking,
    Truth,
    best_threshold,
    figures,
    precision_curve,
)
from keras_capsmlc.evaluation.operating_point import RAW_POINT
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.choosing import Chooser
from keras_capsmlc.pipeline.gate import Gate
from keras_capsmlc.pipeline.pipeline import Pipeline, Ranked
from keras_capsmlc.pipeline.scoring import score_name
from keras_capsmlc.pipeline.trained_model import TrainingRecord
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.held_out import ENOUGH_ZERO_SHOT, HeldOut, scored

# With fewer texts that have no label, they are more likely gaps than a kind of text.
_MANY_BLANK = 0.05
LEAST_FOR_A_GATE, _SAMPLED_WORDS = 10, 100_000


@dataclasses.dataclass(frozen=True)
class Judged:
    """A pipeline at its best threshold, and its answers for the held-out texts."""

    pipeline: Pipeline
    point: OperatingPoint
    ranking: Ranking
    held: HeldOut
    measures: dict[str, np.ndarray]

    @functools.cached_property
    def figures(self) -> dict[str, float | None]:
        return figures(self.ranking, self.held.truth)

    @property
    def quality(self) -> float:
        """By which two pipelines are compared."""
        return sum(self.figures[name] or 0.0 for name in ("nDCG@5", "micro-F1"))


def judge(
    pipeline: Pipeline,
    held: HeldOut,
    labels: Labels,
    path_counts: Sequence[int] | None,
    is_raw: bool,
) -> Judged:
    """Chooses the threshold, unless the scores are raw. `path_counts` is as for `Chooser`."""
    ranked, chances, measures = held.apply(pipeline.decide)
    point = RAW_POINT if is_raw else _best_point(ranked, chances, held.truth)
    if path_counts is not None:
        point = OperatingPoint(point.threshold)
    yes = np.ones(len(ranked), bool)
    answer = Chooser(labels, point, path_counts)(Ranked(ranked, chances, yes, yes, ~yes))
    return Judged(pipeline, point, answer.ranking(), held, measures)


def can_gate(share: float, has_label: np.ndarray) -> bool:
    """Returns whether a gate is wanted, and enough held-out texts have a label to fit it."""
    return share > 0 and int(has_label.sum()) >= LEAST_FOR_A_GATE


def gated(model: Judged, share: float, training: Texts, off_topic: Texts) -> Pipeline:
    """Returns the pipeline with a gate that hands over this `share` of its own texts."""
    pipeline, has_label = model.pipeline, model.held.truth.sizes > 0
    if not can_gate(share, has_label):
        return pipeline
    own = {name: values[has_label] for name, values in model.measures.items()}
    others = (
        scored(off_topic, lambda x: pipeline.decide(pipeline.score(x))[2]) if off_topic else None
    )
    (name, first), step = pipeline.first, len(training.words.values) // _SAMPLED_WORDS + 1
    learned = scored(
        dataclasses.replace(training, states=None).take(np.arange(0, len(training), step)),
        lambda batch: {
            score_name(name, k): x[:, None] for k, x in first.familiarity(batch).items()
        },
    )
    return dataclasses.replace(pipeline, gate=Gate.fit(own, learned, share, others))


def measured(model: Judged, baseline: Judged | None) -> TrainingRecord:
    """Returns what a saved model records of its held-out texts."""
    truth = model.held.truth
    found: TrainingRecord = {
        "validation": {"model": model.figures, "baseline": baseline and baseline.figures},
        "held_out": len(truth),
        "held_out_labels": truth.matrix.nnz,
        "precision_curve": precision_curve(model.ranking, truth),
        "candidate_recall": float(model.held.hits.sum() / max(truth.matrix.nnz, 1)),
        "measured_zero_shot": bool(model.held.zero_shot_hits >= ENOUGH_ZERO_SHOT),
        "knows_none": _has_blanks(truth),
    }
    if baseline is not None and baseline.held is model.held:
        found["baseline_threshold"] = baseline.point.threshold
        found["baseline_allows_empty"] = baseline.point.allow_empty
    return found


def _has_blanks(truth: Truth) -> bool:
    return bool(np.mean(truth.sizes == 0) >= _MANY_BLANK)


def _best_point(labels: np.ndarray, chances: np.ndarray, truth: Truth) -> OperatingPoint:
    """Returns the one with the best micro-F1. It may answer nothing if many texts have none."""

    def point(allow_empty: bool) -> OperatingPoint:
        # `best_threshold` always takes the first column, so an empty one leaves all to it.
        before = [(0, 0), (int(allow_empty), 0)]
        shifted = np.pad(labels, before, constant_values=-1)
        found = best_threshold(Ranking(shifted, np.pad(chances, before), shifted < 0), truth)
        return OperatingPoint(float(np.clip(found, 1e-6, 1)), allow_empty)

    def quality(each: OperatingPoint) -> float:
        return figures(Ranking(labels, chances, each.select(chances)), truth)["micro-F1"] or 0.0

    return max(point(True), point(False), key=quality) if _has_blanks(truth) else point(False)
