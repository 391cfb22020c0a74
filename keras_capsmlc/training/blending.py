"""Fits the blend and the threshold on scores of texts that no source has learned from."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import OperatingPoint, Ranking, Truth, best_threshold
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.pipeline import Pipeline, Scores, score
from keras_capsmlc.sources.job import hits
from keras_capsmlc.sources.source import Source
from keras_capsmlc.text.texts import Texts

_RANKED_AMONG = 32
_BATCH = 512


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """Texts' scores from sources that did not see them, and their true labels."""

    scores: Scores
    truth: Truth

    def calibrations(self, counts: np.ndarray, in_context: bool) -> list[Any]:
        """Returns the first source's calibration, and the blend if there are several sources."""
        (labels, first), named = self.scores
        fitted: list[Any] = [None, None]
        for place, scores in enumerate(({next(iter(named)): first}, named)[: len(named)]):
            shown = labels[:, : next(iter(scores.values())).shape[1]]
            fitted[place] = Calibration(
                len(counts), list(scores), in_context, _RANKED_AMONG * in_context
            )
            fitted[place].fit(shown, scores, hits(self.truth.matrix, shown), counts)
        return fitted

    def decided(self, pipeline: Pipeline) -> tuple[Ranking, OperatingPoint]:
        """Returns a pipeline's answers at its best threshold, and that threshold."""
        found = [
            pipeline.decide(_rows(self.scores, slice(first, first + _BATCH)))
            for first in range(0, len(self.truth), _BATCH)
        ]
        labels, chances = (np.concatenate(parts) for parts in zip(*found, strict=True))
        threshold = best_threshold(Ranking(labels, chances, labels < 0), self.truth)
        point = OperatingPoint(float(np.clip(threshold, 1e-6, 1)))
        return Ranking(labels, chances, point.select(chances)), point

    def candidate_recall(self, routed: int) -> float:
        """Returns the share of the true labels that are among the routed ones."""
        found = hits(self.truth.matrix, self.scores.shortlist.labels[:, :routed])
        return float(found.sum() / self.truth.matrix.nnz)


def scores_of(sources: Mapping[str, Source], texts: Texts, routed: int) -> Scores:
    """Runs the sources on texts, as the trained model's graph will."""
    return joined((rows, score(sources, batch, routed)) for rows, batch in texts.batches())


def joined(parts: Iterable[tuple[np.ndarray, Scores]]) -> Scores:
    """Returns the scores of several sets of rows, in the order of the rows."""
    rows, scores = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(rows))
    return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays)[order], *scores)


def _rows(scores: Scores, rows: slice) -> Scores:
    return tf.nest.map_structure(lambda array: array[rows], scores)
