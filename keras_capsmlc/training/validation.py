"""Everything that is measured or chosen on the validation texts."""

import copy
import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import (
    OperatingPoint,
    Ranking,
    Truth,
    best_threshold,
    figures,
    ndcg_at_k,
    precision_curve,
)
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.ranker import Examples
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.pipeline import Pipeline, Scores
from keras_capsmlc.training.progress import Progress
from keras_capsmlc.training.reading import ReadTexts
from keras_capsmlc.training.shortlists import shortlist
from keras_capsmlc.training.split import Split

_BATCH = 64
_RIVALS = 32


class Validation:
    """Scores a pipeline on the validation split as it stands, and calibrates it there."""

    def __init__(
        self,
        split: Split,
        texts: ReadTexts,
        training: Split,
        classes: list[str],
        hierarchy: Hierarchy,
        pipeline: Pipeline,
    ) -> None:
        self.split, self.training, self.pipeline = split, training, pipeline
        self.counts = np.bincount(training.labels.indices, minlength=len(classes))
        rows = np.split(texts.labels.values, texts.labels.starts[1:-1])
        label_lists = [hierarchy.close([texts.names[place] for place in row]) for row in rows]
        self.truth = Truth.of(label_lists, classes, self.counts)
        self._consult: Any = None

    def ndcg(self) -> float:
        """Returns nDCG@5 before calibration, with a candidate's scores simply summed."""
        scores = self.scores()
        logits = scores.first if scores.joint is None else scores.joint.sum(axis=-1)
        order = np.argsort(-logits, axis=1, kind="stable")[:, :5]
        labels, logits = (np.take_along_axis(part, order, 1) for part in (scores.labels, logits))
        return ndcg_at_k(Ranking(labels, logits, labels < 0), self.truth, 5) or 0.0

    def scores(self) -> Scores:
        """Returns every validation text's raw scores."""
        split, pipeline = self.split, self.pipeline
        if pipeline.network is None or split.tokens is None:
            assert split.shortlist is not None
            return Scores(*split.shortlist)
        order = np.argsort(split.tokens.lengths, kind="stable")
        found = []
        for rows in np.split(order, range(_BATCH, len(order), _BATCH)):
            text = split.network_input(split.tokens.padded(rows))
            inputs = [text, *(part[rows] for part in split.shortlist or ())]
            self._consult = self._consult or self._trace(inputs)
            found.append(self._consult(*inputs))
        back = np.argsort(order)
        return tf.nest.map_structure(
            lambda *parts: None if parts[0] is None else np.concatenate(parts)[back], *found
        )

    def retrace(self) -> None:
        """Call it when the network has other variables than when it was last scored."""
        self._consult = None

    def calibrate(self, rich: bool) -> tuple[OperatingPoint, dict[str, Any]]:
        """Fits the pipeline's calibration. Returns the best threshold and what was measured."""
        pipeline, scores = self.pipeline, self.scores()
        pipeline.calibration = self._fitted(scores.labels, scores.first[..., np.newaxis], rich)
        ranking, point = self._decide(pipeline, scores)
        measured: dict[str, Any] = {"texts": len(self.training), "validation": {}}
        if pipeline.ranker is not None and pipeline.ranker.is_linear:
            measured["validation"]["baseline"] = figures(ranking, self.truth)
        if scores.joint is not None:
            routed = scores.labels[:, : pipeline.routed]
            pipeline.joint_calibration = self._fitted(routed, scores.joint, rich)
            measured["baseline_threshold"] = point.threshold
            found = self.split.hits(slice(None), routed).sum()
            measured["candidate_recall"] = float(found / self.truth.matrix.nnz)
            ranking, point = self._decide(pipeline, scores)
        measured["validation"]["model"] = figures(ranking, self.truth)
        measured["precision_curve"] = precision_curve(ranking, self.truth)
        measured["label_counts"] = self.counts.tolist()
        return point, measured

    def _trace(self, inputs: list[np.ndarray]) -> Any:
        def consult(token_ids: tf.Tensor, *ranked: tf.Tensor) -> Scores:
            return self.pipeline.consult_network(token_ids, Scores(*ranked) if ranked else None)

        specs = [tf.TensorSpec([None, None, *part.shape[2:]], part.dtype) for part in inputs]
        return tf.function(consult, autograph=False).get_concrete_function(*specs)

    def _fitted(self, labels: np.ndarray, scores: np.ndarray, rich: bool) -> Calibration:
        calibration = Calibration(len(self.counts), scores.shape[-1], rich, _RIVALS * rich)
        calibration.fit(labels, scores, self.split.hits(slice(None), labels), self.counts)
        return calibration

    def _decide(self, pipeline: Pipeline, scores: Scores) -> tuple[Ranking, OperatingPoint]:
        found = [
            pipeline.decide(Scores(*(part[rows] for part in scores if part is not None)))
            for rows in (slice(first, first + 512) for first in range(0, len(self.split), 512))
        ]
        labels, chances = (np.concatenate(parts) for parts in zip(*found, strict=True))
        ranking = Ranking(labels, chances, labels < 0)
        point = OperatingPoint(float(np.clip(best_threshold(ranking, self.truth), 1e-6, 1)))
        return Ranking(labels, chances, point.select(chances) & (labels >= 0)), point


def linear_baseline(validation: Validation, seed: int, progress: Progress) -> dict[str, Any]:
    """Returns the validation figures of a linear SVM, for a model that holds none."""
    splits = (validation.training, validation.split)
    examples = [Examples(split.features, split.labels) for split in splits]
    ranker = LabelTree.fit(examples[0], examples[1], seed, progress.track)
    linear = copy.copy(validation)
    linear.pipeline = dataclasses.replace(validation.pipeline.without_capsules(), ranker=ranker)
    ranked = shortlist(ranker, validation.split.features, progress)
    linear.split = dataclasses.replace(validation.split, shortlist=ranked)
    return linear.calibrate(rich=False)[1]["validation"]["model"]
