from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.initializers import LabelCooccurrence
from keras_capsmlc.layers.capsule_length import CapsuleLength
from keras_capsmlc.layers.class_caps import ClassCaps
from keras_capsmlc.layers.fixed_length import FixedLength
from keras_capsmlc.layers.primary_caps import PrimaryCaps
from keras_capsmlc.losses import MarginLoss
from keras_capsmlc.models.aly_recipe import ALY_OPTIONS, limit_norm
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.models.zoo_model import ZooModel, token_input, word_embedding
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class CapsNet(ZooModel):
    """The capsule network of Aly et al. 2019 (Figure 1).

    `p_j = |ClassCaps(PrimaryCaps(embedding(token_ids)))_j|`

    The defaults are a small form that reads any length. `RECIPES["paper"]` has the paper's.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, with 0 for padding.
        embedding_dim: The size of a word vector.
        channels: The number of primary capsules for each window.
        window: The number of tokens that a primary capsule reads.
        primary_dim: The dimension of a primary capsule.
        capsule_dim: The dimension of a label's capsule.
        routings: The number of routing rounds.
        dropout: The rate on the word vectors.
        pool: Whether to keep one primary capsule for each channel, by max pooling. Otherwise, as
            in the paper, each window's capsules have matrices of their own.
        length: Without `pool`, the number of tokens to which texts are cut or padded.
        rescale: Whether to multiply the couplings by the number of labels, so that a few
            primary capsules can drive many labels. The paper does not.
        cascade: Whether each level of the hierarchy has a capsule layer of its own, which reads
            the primary capsules and the capsules of the level above (the paper's section 6).
        levels: For `cascade`, each label's depth in the hierarchy.
        max_norm: Training keeps each of the convolution's weights, as a vector along the window,
            within this length. Aly et al.'s code has 3.

    Input shape: `[batch, length]` token ids. Output shape: `[batch, num_labels]` probabilities.

    Example:

    >>> model = CapsNet(num_labels=5, vocabulary_size=100)
    >>> model.compile(optimizer="adam", loss=MarginLoss())
    >>> tuple(model(np.array([[4, 17, 9, 0]])).shape)
    (1, 5)
    """

    given_by_task = ("levels",)

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        channels: int = 32,
        window: int = 3,
        primary_dim: int = 8,
        capsule_dim: int = 16,
        routings: int = 3,
        dropout: float = 0.2,
        pool: bool = True,
        length: int = 100,
        rescale: bool = True,
        cascade: bool = False,
        levels: Sequence[int] | None = None,
        max_norm: float | None = None,
        **kwargs: Any,
    ) -> None:
        levels = None if levels is None else [int(level) for level in levels]
        arguments = self.arguments_of(locals())
        require_counts(num_labels=num_labels, primary_dim=primary_dim)
        groups = _label_groups(num_labels, cascade, levels)
        token_ids = token_input()
        tokens = token_ids if pool else FixedLength(length)(token_ids)
        # Squash is flat near zero, so a narrow window needs word vectors that start larger.
        bound = 0.15 if pool else 0.05
        start = keras.initializers.RandomUniform(-bound, bound)
        words = word_embedding(
            vocabulary_size, embedding_dim, mask_zero=True, embeddings_initializer=start
        )(tokens)
        words = keras.layers.Dropout(dropout)(words)
        primary_caps = PrimaryCaps(channels, primary_dim, window, pool, name="primary_caps")
        primary = primary_caps(words)
        limit_norm(primary_caps.conv.kernel, max_norm)

        capsules: list[Tensor] = []
        couplings = []
        for depth, labels in enumerate(groups):
            voters = primary
            if capsules:
                # A capsule layer's inputs share one dimension.
                above = keras.layers.Dense(
                    primary_dim, use_bias=False, dtype="float32", name=f"above_{depth}"
                )
                voters = keras.layers.Concatenate(1, dtype="float32")(
                    [primary, above(capsules[-1])]
                )
            level, coupling = ClassCaps(
                len(labels),
                capsule_dim,
                routings,
                gain=len(labels) if rescale else 1.0,
                return_couplings=True,
                name=f"class_caps_{depth}",
            )(voters)
            capsules.append(level)
            couplings.append(coupling[:, : primary.shape[1]])

        outputs = CapsuleLength(name="probabilities")(_in_label_order(capsules, groups, axis=1))
        super().__init__(token_ids, outputs, arguments, **kwargs)
        self._couplings = _in_label_order(couplings, groups, axis=2)

    @classmethod
    def for_task(cls, task: Task, cooccurrence: bool = True, **options: Any) -> Self:
        """Builds the model for a training set, which supplies `length` and `levels`.

        Args:
            task: The training set.
            cooccurrence: Whether the matrices `W_ij` start from `LabelCooccurrence`.
            **options: For the constructor.

        Returns:
            The untrained model.
        """
        cascade = options.get("cascade", False)
        options = {"length": task.max_length, "levels": task.levels if cascade else None, **options}
        model = super().for_task(task, **options)
        if cooccurrence:
            start = LabelCooccurrence.from_labels(task.labels)
            groups = _label_groups(task.num_labels, cascade, options["levels"])
            for depth, labels in enumerate(groups):
                kernel = model.get_layer(f"class_caps_{depth}").kernel
                kernel.assign(start.among(labels)(kernel.shape))
        return model

    def couplings(self, token_ids: Tensor) -> Tensor:
        """Returns the last round's couplings `c_ij`, which the paper draws in Figure 3.

        Args:
            token_ids: `[batch, length]`.

        Returns:
            `[batch, primary capsules, num_labels]`. A primary capsule's couplings sum to 1 (in a
            cascade, to 1 for each level), or are zero where it read only padding.
        """
        return keras.Model(self.input, self._couplings)(ops.cast(token_ids, "int32"))


def _label_groups(num_labels: int, cascade: bool, levels: Sequence[int] | None) -> list[list[int]]:
    """Returns the labels of each capsule layer, from the roots down."""
    if not cascade:
        return [list(range(num_labels))]
    if levels is None or len(levels) != num_labels:
        received = None if levels is None else f"{len(levels)} depths"
        raise InputError(
            f"A cascade needs the depth of each of the {num_labels} labels. "
            f"Received: levels={received}"
        )
    return [np.flatnonzero(np.equal(levels, depth)).tolist() for depth in np.unique(levels)]


def _in_label_order(parts: list[Tensor], groups: list[list[int]], axis: int) -> Tensor:
    """Joins one tensor for each group of labels along `axis`."""
    if len(parts) == 1:
        return parts[0]
    places = np.argsort(np.concatenate(groups))
    return ops.take(ops.concatenate(parts, axis=axis), places, axis=axis)


RECIPES = {
    "default": Recipe.of_network(
        CapsNet,
        max_length=160,
        epochs=7,
        min_steps=600,
        learning_rate=4e-3,
    ),
    "paper": Recipe.of_network(
        CapsNet,
        **ALY_OPTIONS,
        embedding_dim=300,
        channels=32,
        window=50,
        primary_dim=8,
        capsule_dim=16,
        dropout=0.5,
        max_norm=3.0,
        pool=False,
        rescale=False,
        loss=MarginLoss,
        epochs=4,
        min_steps=80,
        learning_rate=2e-3,
        decay=0.95,
    ),
}

BGC_OPTIONS = {"channels": 55, "window": 90, "learning_rate": 1e-3, "decay": 0.4}
"""Turns the paper recipe's Web of Science settings into those for BlurbGenreCollection."""
