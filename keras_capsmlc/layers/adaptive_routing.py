import warnings
from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.spaces import inner_products, label_rows, mask_or_ones
from keras_capsmlc.layers.true_labels import true_labels
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice, require_counts
from keras_capsmlc.support.saveable import saveable

_NO_LABELS = (
    "AdaptiveRouting is training without the true labels, so it has no loss of its own and cannot "
    "learn which labels to route to. In your model's `train_step`, wrap the forward pass in "
    "`with keras_capsmlc.layers.showing_labels(y):`, or give the layer `labels=`."
)


@saveable
class AdaptiveRouting(keras.layers.Layer):
    """Chooses the labels worth routing to (Chen et al. 2020, section 4.2).

    `c = σ(W_c mean(e_i) + b_c)` (equation 16). In prediction, the candidates are the labels
    with the highest `c`. In training, when the labels are known, they are the true labels and
    then negatives (equation 18), and the layer adds its own cross-entropy (equation 17).

    Args:
        num_labels: The number of labels.
        max_candidates: The candidates for each text. By default, every label. A text with more
            true labels than this gets a random sample of them.
        hard_negatives: The share of training candidates that are taken by `c`, not at random.
        loss_weight: The weight of the layer's own loss.
        pooling: "mean", or "root" to divide the sum by the root of the length, which keeps a
            long text's evidence from fading.
        seed: For the negatives.

    Call arguments:
        embeddings: `[batch, length, dim]`.
        candidates: `[batch, k]`, if something else has chosen them. Only these are scored.
        labels: `[batch, num_labels]`. Within `fit`, the zoo's models supply them. Any other model,
            even one with a zoo model inside it, must pass them here or use `showing_labels`.

    Output shapes: `[batch, k]` candidates, and the logits of `c`: `[batch, num_labels]`, or
    `[batch, k]` for given candidates.

    Example:

    >>> candidates, logits = AdaptiveRouting(1000, 20)(np.ones((2, 30, 8), "float32"))
    >>> candidates.shape.as_list(), logits.shape.as_list()
    ([2, 20], [2, 1000])
    """

    def __init__(
        self,
        num_labels: int,
        max_candidates: int | None = None,
        hard_negatives: float = 0.0,
        loss_weight: float = 1.0,
        pooling: str = "mean",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.max_candidates = min(max_candidates or num_labels, num_labels)
        require_counts(num_labels=num_labels, max_candidates=self.max_candidates)
        self.num_labels, self.hard_negatives = num_labels, hard_negatives
        self.loss_weight, self.seed = loss_weight, seed
        self.pooling = require_choice("pooling", pooling, ("mean", "root"))
        self.seed_generator = keras.random.SeedGenerator(seed)

    def build(self, embeddings_shape: tuple[int, ...]) -> None:
        start = keras.initializers.RandomNormal(stddev=0.02)
        self.kernel = self.add_weight((self.num_labels, embeddings_shape[-1]), start, name="kernel")
        self.bias = self.add_weight((self.num_labels,), "zeros", name="bias")

    def call(
        self,
        embeddings: Tensor,
        candidates: Tensor | None = None,
        labels: Tensor | None = None,
        mask: Tensor | None = None,
        embeddings_mask: Tensor | None = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        # Keras names the mask after its argument when a call has several tensors.
        mask = embeddings_mask if mask is None else mask
        pooled = ops.matmul(self.shares(mask_or_ones(mask, embeddings)), embeddings)
        products = inner_products(label_rows(self.kernel, candidates), pooled)[..., 0]
        logits = products + label_rows(self.bias, candidates)
        if candidates is not None:
            return candidates, logits

        labels = true_labels() if labels is None else labels
        priority = logits
        if training and labels is None and self.loss_weight:
            warnings.warn(_NO_LABELS, stacklevel=1)
        if training and labels is not None:
            labels = ops.cast(labels, "float32")
            priority = self._training_priority(logits, labels)
            if self.loss_weight:
                losses = ops.binary_crossentropy(labels, logits, from_logits=True)
                texts = ops.cast(ops.shape(labels)[0], "float32")  # A replica may have none.
                self.add_loss(self.loss_weight * ops.divide_no_nan(ops.sum(losses), texts))
        return ops.top_k(ops.stop_gradient(priority), self.max_candidates)[1], logits

    def shares(self, present: Tensor) -> Tensor:
        """Returns each word's `[batch, 1, length]` weight in the pooled embedding."""
        count = ops.maximum(ops.sum(present, axis=1, keepdims=True), 1)
        return ops.expand_dims(present / (count if self.pooling == "mean" else 3 * count**0.5), 1)

    def _training_priority(self, logits: Tensor, labels: Tensor) -> Tensor:
        """True labels first, then the hard negatives, then the rest at random."""
        # One draw serves the batch, so that routing reads the matrices of few labels.
        priority = keras.random.uniform((self.num_labels,), seed=self.seed_generator) + 4 * labels
        if hard := int(self.hard_negatives * self.max_candidates):
            priority += 2 * ops.cast(logits >= ops.top_k(logits, hard)[0][:, -1:], "float32")
        return priority

    def compute_mask(self, embeddings: Tensor, mask: Tensor | None = None) -> None:
        return None

    def compute_output_spec(
        self, embeddings: Tensor, candidates: Tensor | None = None, **_: Any
    ) -> tuple[Tensor, Tensor]:
        batch = embeddings.shape[0]
        if candidates is not None:
            return keras.KerasTensor(candidates.shape, "int32"), keras.KerasTensor(candidates.shape)
        return (
            keras.KerasTensor((batch, self.max_candidates), "int32"),
            keras.KerasTensor((batch, self.num_labels)),
        )
