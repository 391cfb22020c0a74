import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import OperatingPoint, Ranking, Report, Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.reporting import report_of
from keras_capsmlc.support.overlap import overlapped
from keras_capsmlc.support.sketch import share_in
from keras_capsmlc.text.words import TEXTS, text_batches, warn_of_cuts

MOST_CHOSEN = 100
"""The most labels chosen for a text, and the served answer's width, unless `top_k` is more."""


@dataclasses.dataclass
class TrainedModel:
    """What training produces and a model folder holds.

    Attributes:
        settings: The `TextClassifier` arguments that it was trained with, as JSON.
        pipeline: The graph and its weights.
        labels: The labels, in the order in which the pipeline numbers them.
        point: Which labels are chosen.
        training: What was measured in training, as JSON: `texts`, `label_counts`, `history`,
            `validation` figures, `precision_curve`, `baseline_threshold` and `finished`.
    """

    settings: dict[str, Any]
    pipeline: Pipeline
    labels: Labels
    point: OperatingPoint
    training: dict[str, Any]

    @functools.cached_property
    def classes(self) -> list[str]:
        """Each label as the data spells it."""
        return list(self.labels.codes)

    @property
    def hierarchy(self) -> Hierarchy | None:
        return self.labels.hierarchy if self.labels.hierarchy.edges else None

    @property
    def single_label(self) -> bool:
        """Whether each text gets exactly one label, or one path of the hierarchy."""
        return self.settings.get("single_label", False)

    @property
    def columns(self) -> dict[str, Any] | None:
        """The columns of the table that it was trained on, for reading later ones."""
        return self.training.get("columns")

    @property
    def most_chosen(self) -> int:
        return min(self.pipeline.width, max(MOST_CHOSEN, self.point.top_k or 0))

    def rank(self, texts: Sequence[str]) -> Ranking:
        """Ranks the labels of each text, and marks the chosen ones."""
        warn_of_cuts(texts)
        labels = np.zeros((len(texts), self.pipeline.width), np.int32)
        scores = np.zeros(labels.shape, np.float32)
        graph = self._graph

        def run(batch: tuple[np.ndarray, tf.Tensor]) -> tuple[np.ndarray, Any]:
            with tf.device("/CPU:0"):
                return batch[0], graph(batch[1])

        for places, found in overlapped(run, text_batches(texts)):
            labels[places], scores[places] = found
        selected = self.point.select(scores) & (labels >= 0)
        selected[:, self.most_chosen :] = False
        return Ranking(labels, scores, selected)

    def truth(self, label_lists: Sequence[Sequence[str]]) -> Truth:
        """Numbers true labels, with their ancestors, as this model does."""
        if self.hierarchy is not None:
            label_lists = [self.hierarchy.close(labels) for labels in label_lists]
        return Truth.of(label_lists, self.classes, self.training["label_counts"])

    def baseline(self) -> "TrainedModel | None":
        """Returns this model's linear layer alone, if it has other sources too."""
        if self.pipeline.blend is None:
            return None
        point = OperatingPoint(self.training["baseline_threshold"])
        return dataclasses.replace(self, pipeline=self.pipeline.first_alone(), point=point)

    def report(
        self, texts: Sequence[str], label_lists: Sequence[Sequence[str]], name: str, data_name: str
    ) -> Report:
        """Ranks labelled texts, beside the baseline, for `write_report`."""
        return report_of(self, texts, label_lists, name, data_name)

    def trained_share(self, texts: Sequence[str]) -> float | None:
        """Estimates the share of these texts that the model learned from, if it can tell."""
        return share_in(self.training.get("sketch", []), texts)

    @functools.cached_property
    def _graph(self) -> Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]:
        with tf.device("/CPU:0"):
            return tf.function(self.pipeline.__call__, autograph=False).get_concrete_function(TEXTS)
