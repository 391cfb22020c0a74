"""Validation: the held-out texts choose a pipeline's threshold and gate, and measure it."""

import dataclasses
import functools
import warnings

import numpy as np

from keras_capsmlc import evaluation
from keras_capsmlc.evaluation import OperatingPoint, Ranking, Truth, figures
from keras_capsmlc.evaluation.operating_point import RAW_POINT
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.choosing import Chooser
from keras_capsmlc.pipeline.gate import Gate
from keras_capsmlc.pipeline.pipeline import Pipeline, Ranked
from keras_capsmlc.pipeline.scoring import familiarity
from keras_capsmlc.pipeline.trained_model import TrainingRecord
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.stacking import ENOUGH_ZERO_SHOT, HeldOut, scored

# With fewer texts that have no label, they are more likely gaps than a kind of text.
_MANY_BLANK = 0.05
LEAST_FOR_A_GATE, _SAMPLED_WORDS, _TOO_FEW = 10, 100_000, 50


@dataclasses.dataclass(frozen=True)
class Validated:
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


def validate(
    pipeline: Pipeline, held: HeldOut, labels: Labels, is_single: bool, is_raw: bool = False
) -> Validated:
    """Chooses the threshold, unless the scores are raw, and answers for the held-out texts."""
    path_counts = held.truth.train_counts[: len(labels)].tolist() if is_single else None
    ranked, chances, measures = held.apply(pipeline.decide)
    point = RAW_POINT if is_raw else _best_point(ranked, chances, held.truth)
    if is_single:
        point = OperatingPoint(point.threshold)
    yes = np.ones(len(ranked), bool)
    answer = Chooser(labels, point, path_counts)(Ranked(ranked, chances, yes, yes, ~yes))
    return Validated(pipeline, point, answer.ranking(), held, measures)


def warn_if_few(held_out: int, is_folded: bool) -> None:
    """Warns where the held-out texts are too few to trust."""
    if held_out < _TOO_FEW:
        advice = "Label more texts." if is_folded else "Cross-validate with --options=folds=5."
        warnings.warn(
            f"Only {held_out} texts are held out to measure this model, which is too few to trust "
            f"its figures or its threshold. {advice}",
            stacklevel=2,
        )


def can_gate(share: float, has_label: np.ndarray) -> bool:
    """Returns whether a gate is wanted, and enough held-out texts have a label to fit it."""
    return share > 0 and int(has_label.sum()) >= LEAST_FOR_A_GATE


def gated(model: Validated, share: float, training: Texts, off_topic: Texts) -> Pipeline:
    """Returns the pipeline with a gate that rejects this `share` of its own texts."""
    pipeline, has_label = model.pipeline, model.held.truth.sizes > 0
    if not can_gate(share, has_label):
        return pipeline
    own = {name: values[has_label] for name, values in model.measures.items()}
    others = None
    if off_topic:
        others = scored(off_topic, lambda batch: pipeline.decide(pipeline.score(batch))[2])
    (name, first), step = pipeline.first, len(training.words.values) // _SAMPLED_WORDS + 1
    sample = dataclasses.replace(training, states=None).take(np.arange(0, len(training), step))
    learned = scored(sample, lambda batch: familiarity({name: first}, batch))
    return dataclasses.replace(pipeline, gate=Gate.fit(own, learned, share, others))


def record_of(model: Validated, baseline: Validated | None, texts: int) -> TrainingRecord:
    """Returns what a saved model records of its training `texts`, and of its held-out ones."""
    truth = model.held.truth
    found: TrainingRecord = {
        "texts": texts,
        "label_counts": truth.train_counts[: truth.num_classes].tolist(),
        "folds": 0,
        "history": [],
        "finished": True,
        "validation": {"model": model.figures, "baseline": baseline and baseline.figures},
        "held_out": len(truth),
        "held_out_labels": truth.matrix.nnz,
        "precision_curve": evaluation.precision_curve(model.ranking, truth),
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
        ranking = Ranking(shifted, np.pad(chances, before), shifted < 0)
        found = evaluation.best_threshold(ranking, truth)
        return OperatingPoint(float(np.clip(found, 1e-6, 1)), allow_empty)

    def quality(each: OperatingPoint) -> float:
        return figures(Ranking(labels, chances, each.select(chances)), truth)["micro-F1"] or 0.0

    return max(point(True), point(False), key=quality) if _has_blanks(truth) else point(False)
