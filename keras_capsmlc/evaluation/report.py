"""Everything that the evaluation page is drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from keras_capsmlc.evaluation import bootstrap
from keras_capsmlc.evaluation.confusion import ConfusionMatrix
from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.measures import Figures, figures
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.reliability import (
    TARGET_PRECISIONS,
    AutomationPoint,
    Promise,
    automation,
    check_promise,
)
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.support.printable import beside

TRAINED_ON_THESE = "was trained on these texts, so its figures are too high. Use held-out texts."


@dataclass(frozen=True, eq=False)
class Report:
    """One model's answers on one set of labelled texts. `write_report` draws it.

    Args:
        model_name: What to call the model.
        data_name: What to call the texts.
        texts: The texts, in the order of `ranking` and `truth`.
        ranking: The model's answers.
        truth: The true labels.
        hierarchy: The label graph, if there is one.
        baseline: The tf-idf linear baseline's answers on the same texts.
        validation: The `"model"` and `"baseline"` figures that were measured at training. They
            are shown when `baseline` is `None`.
        history: One `{"epoch", "loss", "nDCG@5"}` for each epoch, with nDCG@5 on validation.
        label_vectors: `[classes, d]`. The labels' learned tangent vectors, or NaN for none.
        train_size: The number of training texts, for propensity-scored precision. Without it,
            the commonest label's count stands in, and the page says so.
        label_names: The name of each label that has one.
        trained_share: 1 if these are the model's training texts, and `None` if that is not known.
        single_label: Whether the model gives each text one label, or one path.
        settings: Whatever else moved the figures, in words, under headings.
        precision: The precision that the model was set to reach, if any.
        choosable: For each of `rankings`, bool `[n, k]`: the labels that a low enough threshold
            would choose. By default all or, with `single_label`, each text's best.
        matched_baseline: Whether the baseline was made to give as many labels as the model.

    Example:

    >>> truth = Truth.of([["a"], ["b"]], ["a", "b"], train_counts=[5, 5])
    >>> ranking = Ranking.from_dense([[0.9, 0.1], [0.8, 0.3]])
    >>> Report("mine", "test", ["One", "Two"], ranking, truth).per_label["a"]["precision"]
    0.5
    """

    model_name: str
    data_name: str
    texts: Sequence[str]
    ranking: Ranking
    truth: Truth
    hierarchy: Hierarchy | None = None
    baseline: Ranking | None = None
    validation: Mapping[str, Figures | None] | None = None
    history: Sequence[Mapping[str, float | None]] = field(default_factory=list)
    label_vectors: np.ndarray | None = None
    train_size: int | None = None
    label_names: Mapping[str, str] = field(default_factory=dict)
    trained_share: float | None = None
    single_label: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)
    precision: float | None = None
    choosable: Mapping[str, np.ndarray] = field(default_factory=dict)
    matched_baseline: bool = False

    def __post_init__(self) -> None:
        sizes = {"texts": len(self.texts), "truth": len(self.truth)}
        sizes |= {name: len(ranking) for name, ranking in self.rankings.items()}
        if len(set(sizes.values())) > 1:
            raise ValueError(f"Expected one row for each text throughout. Received: {sizes}")
        shape = np.shape(self.label_vectors) if self.label_vectors is not None else None
        if shape is not None and (len(shape) != 2 or shape[0] != self.truth.num_classes):
            raise ValueError(
                f"Expected label_vectors of shape [{self.truth.num_classes}, d]. Received: {shape}"
            )

    @property
    def rankings(self) -> dict[str, Ranking]:
        """The `"Model"` ranking, and the `"Baseline"` one if there is one."""
        named = {"Model": self.ranking, "Baseline": self.baseline}
        return {name: ranking for name, ranking in named.items() if ranking is not None}

    @cached_property
    def figures(self) -> dict[str, dict[str, float | None]]:
        """The headline figures of each of `rankings`. A single-label model's open with accuracy."""
        found = {name: figures(ranking, self.truth) for name, ranking in self.rankings.items()}
        return {name: self._with_accuracy(each) for name, each in found.items()}

    @cached_property
    def intervals(self) -> bootstrap.Intervals:
        """The 95% interval of each of the model's figures."""
        return self._with_accuracy(bootstrap.intervals(self.ranking, self.truth))

    @cached_property
    def promise(self) -> Promise | None:
        """The `precision` asked for, against what was achieved and what became of the texts."""
        if self.precision is None:
            return None
        return check_promise(self.precision, self.ranking, self.truth, self.texts)

    @cached_property
    def curves(self) -> dict[str, list[AutomationPoint]]:
        """What each of `rankings` gives as its threshold falls, with empty answers allowed."""
        curves = {}
        for name, ranking in self.rankings.items():
            default = np.arange(ranking.labels.shape[1]) == 0 if self.single_label else True
            curves[name] = automation(ranking, self.truth, self.choosable.get(name, default))
        return curves

    @property
    def thresholds(self) -> dict[float, AutomationPoint]:
        """The model's lowest threshold for each of six target precisions that it reaches."""
        points = self.curves["Model"]
        return {x: point for x in TARGET_PRECISIONS for point in points if point.precision >= x}

    @cached_property
    def per_label(self) -> dict[str, dict[str, Any]]:
        """Each label's `true`, `chosen`, `training_texts`, `precision`, `recall` and `f1`."""
        found = Matches.by_label(self.ranking, self.truth)
        counts = np.column_stack([found.right, found.chosen, found.true, self.truth.train_counts])
        rows = zip(self.truth.names, counts.tolist(), strict=True)
        return {
            label: {
                "true": true,
                "chosen": chosen,
                "training_texts": trained,
                "precision": right / chosen if chosen else None,
                "recall": right / true if true else None,
                "f1": 2 * right / (chosen + true) if chosen + true else None,
            }
            for label, (right, chosen, true, trained) in rows
        }

    @cached_property
    def confusion(self) -> ConfusionMatrix:
        """The model's confusion matrix, over the texts that have one true label or path."""
        return ConfusionMatrix.of(self.ranking, self.truth, self.hierarchy)

    @cached_property
    def shown(self) -> list[str]:
        """Each of `truth.names`, with its name beside it."""
        return [beside(label, self.label_names) for label in self.truth.names]

    @property
    def is_of_training_texts(self) -> bool:
        """Whether the model is known to have learned from these texts, which flatters it."""
        return bool(self.trained_share)

    def _with_accuracy(self, found: dict) -> dict:
        has_one = self.single_label and "subset accuracy" in found
        return {"accuracy": found["subset accuracy"]} | found if has_one else found
