import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import OperatingPoint, Ranking, Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.choosing import MOST_CHOSEN, Chooser
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.support.overlap import overlapped
from keras_capsmlc.support.sketch import share_in
from keras_capsmlc.text.words import TEXTS, text_batches, warn_of_cuts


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
    _chooser: Any = dataclasses.field(default=None, init=False, repr=False, compare=False)

    @functools.cached_property
    def classes(self) -> list[str]:
        """Each label as the data spells it."""
        return list(self.labels.codes)

    @property
    def hierarchy(self) -> Hierarchy | None:
        return self.labels.hierarchy if self.labels.hierarchy.edges else None

    @functools.cached_property
    def trained_labels(self) -> Labels:
        """The labels that had training texts. They come first."""
        textless = self.pipeline.textless
        return (
            self.labels if textless is None else self.labels.select(self.classes[: textless.first])
        )

    @property
    def vocabulary(self) -> Labels | None:
        """The labels, if they say more than the training texts' codes and the hierarchy do."""
        has_words = any(label.name or label.synonyms or label.description for label in self.labels)
        return self.labels if has_words or self.pipeline.textless else None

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

    def chooser(self) -> Chooser:
        """Returns what chooses among ranked labels, at the operating point as it stands."""
        if self._chooser is None or self._chooser[0] != self.point:
            counts = self.training["label_counts"] if self.single_label else None
            self._chooser = self.point, Chooser(self.labels, self.point, counts)
        return self._chooser[1]

    def rank(self, texts: Sequence[str]) -> Ranking:
        """Ranks the labels of each text, and marks the chosen ones."""
        warn_of_cuts(texts)
        labels = np.zeros((len(texts), self.pipeline.width), np.int32)
        scores = np.zeros(labels.shape, np.float32)
        selected, graph, choose = np.zeros(labels.shape, bool), self._graph, self.chooser()

        def run(batch: tuple[np.ndarray, tf.Tensor]) -> tuple[np.ndarray, Any]:
            with tf.device("/CPU:0"):
                return batch[0], choose(*graph(batch[1]))

        for places, found in overlapped(run, text_batches(texts)):
            labels[places], scores[places], selected[places] = found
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
        allow_empty = self.training.get("baseline_allows_empty", False)
        point = OperatingPoint(
            self.training["baseline_threshold"], allow_empty, None, self.point.exclude
        )
        return dataclasses.replace(self, pipeline=self.pipeline.first_alone(), point=point)

    def trained_share(self, texts: Iterable[str]) -> float | None:
        """Estimates the share of these texts that the model learned from, if it can tell."""
        return share_in(self.training.get("sketch", []), texts)

    @functools.cached_property
    def _graph(self) -> Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]:
        with tf.device("/CPU:0"):
            return tf.function(self.pipeline.__call__, autograph=False).get_concrete_function(TEXTS)
