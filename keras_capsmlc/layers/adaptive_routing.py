import warnings
from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.spaces import by_place, inner_products, label_rows, mask_or_ones
from keras_capsmlc.layers.true_labels import batch_loss, true_labels
from keras_capsmlc.losses import cross_entropies
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice, require_counts
from keras_capsmlc.support.saveable import saveable
from keras_capsmlc.targets import multi_hot

# A text's first place starts with this log gain, which fades over so many places.
_FIRST_GAIN, _FADING = 0.7, 30.0
_NO_LABELS = (
    "AdaptiveRouting is training without the true labels, so it has no loss of its own and cannot "
    "learn which labels to route to. Make the model a `keras_capsmlc.TextModel`, or in your own "
    "`train_step` wrap the forward pass in `with keras_capsmlc.layers.showing_labels(y):`."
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
        hidden_dim: If given, a residual layer of so many units reads the pooled embedding.
        dropout: In that layer. Half as much is dropped on either side of it.
        lead: The first places, where a title stands, that each learn a gain in the pooling.
        teacher_forcing: False trains on the candidates that prediction would choose.
        softmax_share: Of its own loss, as in `losses.CrossEntropy`.

    Call arguments:
        embeddings: `[batch, length, dim]`.
        candidates: `[batch, k]`, if something else has chosen them. Only these are scored.
        labels: `[batch, num_labels]`, dense or sparse, or label ids with -1 for padding. Within
            `fit`, a `TextModel` supplies them. Any other model, even one with a zoo model inside
            it, must pass them here or use `showing_labels`.
        sample_weight: `[batch]`, for its own loss. It comes as the labels do.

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
        hidden_dim: int | None = None,
        dropout: float = 0.0,
        lead: int = 0,
        teacher_forcing: bool = True,
        softmax_share: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.max_candidates = min(max_candidates or num_labels, num_labels)
        require_counts(num_labels=num_labels, max_candidates=self.max_candidates)
        self.num_labels, self.hard_negatives = num_labels, hard_negatives
        self.loss_weight, self.seed = loss_weight, seed
        self.pooling = require_choice("pooling", pooling, ("mean", "root"))
        self.hidden_dim, self.dropout, self.lead = hidden_dim, dropout, lead
        self.teacher_forcing, self.softmax_share = teacher_forcing, softmax_share
        self.seed_generator = keras.random.SeedGenerator(seed)

    def build(self, embeddings_shape: tuple[int, ...]) -> None:
        start = keras.initializers.RandomNormal(stddev=0.02)
        self.kernel = self.add_weight((self.num_labels, embeddings_shape[-1]), start, name="kernel")
        self.bias = self.add_weight((self.num_labels,), "zeros", name="bias")
        if self.hidden_dim:
            dim = embeddings_shape[-1]
            wide, narrow = (keras.initializers.VarianceScaling(1 / 3) for _ in range(2))
            self.widening = self.add_weight((dim, self.hidden_dim), wide, name="widening")
            self.offsets = self.add_weight((self.hidden_dim,), "zeros", name="offsets")
            self.narrowing = self.add_weight((self.hidden_dim, dim), narrow, name="narrowing")
        if self.lead:
            self.gains = self.add_weight((self.lead,), "zeros", name="gains")

    def call(
        self,
        embeddings: Tensor,
        candidates: Tensor | None = None,
        labels: Tensor | None = None,
        mask: Tensor | None = None,
        embeddings_mask: Tensor | None = None,
        training: bool = False,
        sample_weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        # Keras names the mask after its argument when a call has several tensors.
        mask = embeddings_mask if mask is None else mask
        pooled = ops.matmul(self.shares(mask_or_ones(mask, embeddings)), embeddings)
        if self.hidden_dim:
            pooled = self._deepened(pooled[:, 0], self.dropout if training else 0)[0][:, None]
        products = inner_products(label_rows(self.kernel, candidates), pooled)[..., 0]
        logits = products + label_rows(self.bias, candidates)
        if candidates is not None:
            return candidates, logits

        labels = (
            true_labels(self.num_labels) if labels is None else multi_hot(labels, self.num_labels)
        )
        priority = logits
        if training and labels is None and self.loss_weight:
            warnings.warn(_NO_LABELS, stacklevel=1)
        if training and labels is not None:
            if self.teacher_forcing:
                priority = self._training_priority(logits, labels)
            if self.loss_weight:
                losses = ops.sum(cross_entropies(labels, logits, self.softmax_share), axis=1)
                self.add_loss(self.loss_weight * batch_loss(losses, sample_weight))
        return ops.top_k(ops.stop_gradient(priority), self.max_candidates)[1], logits

    def shares(self, present: Tensor) -> Tensor:
        """Weighs the words of the pooled embedding.

        Args:
            present: `[batch, length]`: 1 for a word, and 0 for padding.

        Returns:
            `[batch, 1, length]` weights.
        """
        if self.lead:
            places = ops.arange(ops.shape(present)[1])
            gains = by_place(self.gains, ops.shape(present)[1])
            present *= ops.exp(
                gains + _FIRST_GAIN * ops.exp(ops.cast(places, "float32") / -_FADING)
            )
        if self.pooling == "mean":
            return ops.expand_dims(present / ops.maximum(ops.sum(present, 1, True), 1), 1)
        root = ops.sqrt(ops.maximum(ops.sum(ops.square(present), 1, True), 1))
        return ops.expand_dims(present / (root if self.hidden_dim else 3 * root), 1)

    def terms(self, embeddings: Tensor, labels: Tensor, present: Tensor) -> Tensor:
        """Returns `[batch, k, length]`: what each word adds to the logits of some labels."""
        shares, slopes = self.shares(present), label_rows(self.kernel, labels)
        if self.hidden_dim:
            _, is_active, inner, outer = self._deepened(ops.matmul(shares, embeddings)[:, 0], 0)
            units = ops.matmul(slopes, ops.transpose(self.narrowing)) * is_active[:, None]
            slopes += ops.matmul(units, ops.transpose(self.widening)) * inner[:, None]
            slopes *= outer[:, None]
        return inner_products(slopes, embeddings) * shares

    def _deepened(self, pooled: Tensor, rate: float) -> tuple[Tensor, ...]:
        """Returns the residual layer's output, its active units, and its two normalisers."""

        def dropped(x: Tensor, rate: float) -> Tensor:
            return keras.random.dropout(x, rate, seed=self.seed_generator) if rate else x

        def normaliser(x: Tensor) -> Tensor:
            return ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + 1e-5)

        pooled = dropped(pooled, rate / 2)
        inner = normaliser(pooled)
        units = ops.relu(ops.matmul(pooled * inner, self.widening) + self.offsets)
        summed = pooled + ops.matmul(dropped(units, rate), self.narrowing)
        outer = normaliser(summed)
        return dropped(summed * outer, rate / 2), ops.sign(units), inner, outer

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
