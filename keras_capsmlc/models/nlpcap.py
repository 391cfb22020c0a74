from collections.abc import Sequence
from typing import Annotated, Any, Self

import keras

from keras_capsmlc.layers.fixed_length import FixedLength
from keras_capsmlc.losses import MarginLoss
from keras_capsmlc.models.baseline_layers import NgramFeatures, PackTokens
from keras_capsmlc.models.nlpcap_layers import CompressedNgramCaps, KDERouting
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.models.zoo_model import ZooModel, token_input, word_embedding
from keras_capsmlc.support.options import AtLeast


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class NLPCap(ZooModel):
    """Convolutional capsules, compressed and then routed by kernel density (Zhao et al. 2019).

    A label's probability is the length of its capsule. `CompressedNgramCaps` and `KDERouting`
    give the formulas.

    `docs/baselines.md` lists the departures from the authors' work.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, padding included.
        embedding_dim: The size of a word's embedding.
        length: The most tokens read from a text.
        filters: The number of filters of each width.
        widths: The filters' widths, in tokens.
        channels: The number of primary capsules at each position.
        num_capsules: The number of capsules after compression.
        capsule_dim: The size of a capsule.
        max_rounds: The most routing rounds for one text.
        tolerance: The change of agreement under which a text's routing stops.
        negatives: The number of false labels that a training step routes to.
        dropout: The share of word vectors' values dropped in training.
        leak: Whether routing lets a capsule go to no label. The authors' code does not.
        squash_offset: `squash` gives the length `|x|² / (squash_offset + |x|²)`. The authors'
            code has 0.5.

    Input shape: token ids `[batch, any length]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> NLPCap(num_labels=3, vocabulary_size=10)(np.array([[7, 8, 0]])).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        length: int = 128,
        filters: int = 32,
        widths: Sequence[int] = (2, 4, 8),
        channels: int = 8,
        num_capsules: int = 8,
        capsule_dim: int = 16,
        max_rounds: int = 5,
        tolerance: float = 0.01,
        negatives: Annotated[int, AtLeast(0)] = 128,
        dropout: float = 0.3,
        leak: bool = True,
        squash_offset: float = 1.0,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        inputs = token_input()
        words = FixedLength(length)(PackTokens()(inputs))
        vectors = word_embedding(vocabulary_size, embedding_dim)(words)
        features = NgramFeatures(filters, widths, name="ngrams")(
            keras.layers.Dropout(dropout)(vectors), words
        )
        capsules = CompressedNgramCaps(
            num_capsules, channels, capsule_dim, squash_offset, dtype="float32", name="primary"
        )(features)
        outputs = KDERouting(
            num_labels,
            max_rounds,
            tolerance,
            negatives,
            leak=leak,
            squash_offset=squash_offset,
            name="routing",
        )(capsules)
        super().__init__(inputs, outputs, arguments, **kwargs)

    @classmethod
    def for_task(cls, task: Task, **options: Any) -> Self:
        return super().for_task(task, **{"length": task.max_length, **options})


RECIPES = {
    "default": Recipe.of_network(
        NLPCap,
        max_length=128,
        loss=MarginLoss,
        leak=False,
        squash_offset=0.5,
        tolerance=0.05,
        epochs=5,
        learning_rate=5e-3,
        word_dropout=0.1,
    )
}
