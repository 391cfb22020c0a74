import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import OperatingPoint, Ranking, Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.choosing import MOST_CHOSEN, Answer, Chooser
from keras_capsmlc.pipeline.correction import lineages
from keras_capsmlc.pipeline.pipeline import Pipeline, Ranked
from keras_capsmlc.support.digest import digest_of
from keras_capsmlc.support.progress import Advance, advancing
from keras_capsmlc.support.threads import overlapped
from keras_capsmlc.text.words import TEXTS, text_batches, warn_of_cuts


class TrainingRecord(TypedDict, total=False):
    """What training decided and measured, as JSON. Every model has the first six keys.

    Attributes:
        texts: The number of training texts.
        label_counts: Those of each label.
        finished: False for the best model of a run that was stopped.
        history: Each epoch's `epoch`, `loss` and validation `nDCG@5`.
        validation: The held-out figures of the `model` and of its linear `baseline`.
        precision_curve: What each threshold gave there.
        plan: What was trained, and why: see `Plan`.
        folds: Those whose texts gave the figures, or 0 if validation texts did.
        held_out: The number of those texts.
        held_out_labels: The number of their true labels.
        candidate_recall: The share of those that were candidates.
        knows_none: Whether many of those texts had no label.
        baseline_threshold: The baseline's, where it is the model's own first source.
        baseline_allows_empty: Likewise.
        columns: Those of the table that the texts came from.
        digests: One for each set of texts that it learned from, by which it knows that file.
        measured_zero_shot: Whether the held-out texts had enough labels with no training text.
        holds_lone_words: Whether a release that did not hide such words trained it.
    """

    texts: int
    label_counts: list[int]
    finished: bool
    history: list[dict[str, Any]]
    validation: dict[str, Any]
    precision_curve: list[list[float]]
    plan: dict[str, Any]
    folds: int
    held_out: int
    held_out_labels: int
    candidate_recall: float
    knows_none: bool
    baseline_threshold: float
    baseline_allows_empty: bool
    columns: dict[str, Any] | None
    digests: list[str]
    measured_zero_shot: bool
    holds_lone_words: bool


def trials_of(record: TrainingRecord) -> int | None:
    """Returns how many independent trials stand behind a record's `precision_curve`.

    A text counts once however many labels it has, since those are often right or wrong together.
    """
    return min(record.get("held_out", 0), record.get("held_out_labels", 0)) or None


@dataclasses.dataclass
class TrainedModel:
    """What training produces and a model folder holds.

    Attributes:
        settings: The `TextClassifier` arguments that it was trained with, as JSON.
        pipeline: The graph and its weights.
        labels: The labels, in the order in which the pipeline numbers them.
        point: Which labels are chosen.
        training: What was decided and measured in training.
    """

    settings: dict[str, Any]
    pipeline: Pipeline
    labels: Labels
    point: OperatingPoint
    training: TrainingRecord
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
        """The labels that the sources learned from texts. They come first."""
        return self.labels.select(self.classes[: self.pipeline.counts.trained])

    @property
    def vocabulary(self) -> Labels | None:
        """The labels, if they say more than the training texts' codes and the hierarchy do."""
        has_words = any(label.name or label.synonyms or label.description for label in self.labels)
        return self.labels if has_words or self.trained_labels != self.labels else None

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

    def point_for(self, exclude: Iterable[str] | None = None, **rule: Any) -> OperatingPoint:
        """Returns the model's point, changed by a `rule` as `OperatingPoint.changed` takes it."""
        curve = self.training["precision_curve"]
        if curve and rule.get("precision") is not None:
            curve = self._with_unseen_topics(curve)
        point = self.point.changed(**rule, curve=curve, judged=trials_of(self.training))
        if exclude is None:
            return point
        given = [exclude] if isinstance(exclude, str) else exclude
        codes = (y for x in given for y in self.labels.resolve([x]) or [x])
        return point.without(codes, self.classes)

    def chooser(self, point: OperatingPoint | None = None) -> Chooser:
        """Returns what chooses among ranked labels, by default at the model's own point."""
        chooser, point = self._chooser, point or self.point
        if chooser is None or chooser.point != point:
            counts = self.training["label_counts"] if self.single_label else None
            knows_none = self.training.get("knows_none", False)
            chooser = self._chooser = Chooser(
                self.labels, point, counts, knows_none, self._is_unmeasured
            )
        return chooser

    def rank(
        self,
        texts: Sequence[str],
        point: OperatingPoint | None = None,
        advance: Advance | None = None,
    ) -> Ranking:
        """Ranks the labels of each text, marks the chosen ones, and says which need review."""
        table, graph, choose = (len(texts), self.pipeline.width), self._graph, self.chooser(point)
        answer = Answer(
            *(np.zeros(table, dtype) for dtype in (np.int32, np.float32, bool)),
            *(np.zeros(len(texts), dtype) for dtype in (np.float32, np.int32)),
        )

        def run(batch: tuple[np.ndarray, tf.Tensor]) -> tuple[np.ndarray, Answer, tf.Tensor]:
            with tf.device("/CPU:0"):
                ranked = graph(batch[1])
                return batch[0], choose(ranked), ranked.is_cut

        is_light = self.pipeline.first[1].is_linear and self.pipeline.encoder is None
        batches = overlapped(run, text_batches(texts, is_light))
        for places, found, is_cut in advancing(batches, advance):
            warn_of_cuts(is_cut, self.pipeline.most_words)
            for whole, part in zip(answer, found, strict=True):
                whole[places] = part
        return answer.ranking()

    def truth(self, label_lists: Sequence[Sequence[str]]) -> Truth:
        """Numbers true labels, with their ancestors, as this model does."""
        close, resolve = self.labels.hierarchy.close, self.labels.resolve
        label_lists = [close(resolve(labels)) for labels in label_lists]
        return Truth.of(label_lists, self.classes, self.training["label_counts"])

    def baseline(self) -> "TrainedModel | None":
        """Returns this model's linear layer alone, if it has other sources too."""
        if "baseline_threshold" not in self.training or self.pipeline.blend.with_texts is None:
            return None
        allow_empty = self.training.get("baseline_allows_empty", False)
        threshold = self.training["baseline_threshold"]
        point = OperatingPoint(threshold, allow_empty, None, self.point.exclude)
        return dataclasses.replace(self, pipeline=self.pipeline.first_alone(), point=point)

    def trained_share(self, texts: Iterable[str]) -> float | None:
        """Returns 1 if these are the very texts that the model learned from. It knows no others."""
        return 1.0 if digest_of(texts) in self.training.get("digests", ()) else None

    def _with_unseen_topics(self, curve: list[list[float]]) -> list[list[float]]:
        """Lowers a precision curve for the texts of unmeasured labels, which no held-out text had.

        Each such label is taken to be as common as a rare one that has texts. Its texts are taken
        to get wrong labels as those held-out texts did whose best label was wrong.
        """
        counts = np.array(self.training["label_counts"])
        unseen = np.count_nonzero(self._is_unmeasured) * np.quantile(counts[counts > 0], 0.1)
        missed = max(1 - (self.training["validation"]["model"]["P@1"] or 0), 1e-9)
        factor = 1 + min(unseen / self.training["texts"], 1) / missed
        return [[cut, p / (p + factor * (1 - p)), recall] for cut, p, recall in curve]

    @functools.cached_property
    def _is_unmeasured(self) -> np.ndarray:
        """`[labels]`: whether no held-out text has measured how often such a label is right."""
        everywhere = np.ones(len(self.labels), bool)
        if not self.training["precision_curve"] or self.training.get("measured_zero_shot"):
            return everywhere & (not self.training["precision_curve"])
        everywhere[np.setdiff1d(lineages(self.labels)[: self.pipeline.counts.trained], -1)] = False
        return everywhere

    @functools.cached_property
    def _graph(self) -> Callable[[tf.Tensor], Ranked]:
        with tf.device("/CPU:0"):
            return tf.function(self.pipeline.__call__, autograph=False).get_concrete_function(TEXTS)
