"""Everything that the evaluation page is drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_capsmlc.evaluation.headline import Figures
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.hierarchy import Hierarchy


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
        label_vectors: `[classes, d]`. The labels' learned tangent vectors.
        train_size: The number of training texts, for propensity-scored precision. Without it,
            the commonest label's count stands in, and the page says so.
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
