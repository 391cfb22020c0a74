"""Starting weights from the labels that occur together in the training texts."""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
from keras import ops

from keras_capsmlc.layers.class_caps import glorot_start
from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class LabelCooccurrence(keras.initializers.Initializer):
    """Dedicates an input of the last layer to each set of labels (Kurata et al. 2016).

    Input `i` starts connected to the labels of `patterns[i]` and to no other:

    - In a dense kernel `[inputs, labels]`, its weights to them are Glorot's upper bound,
      `sqrt(6 / (inputs + labels))`.
    - In a `ClassCaps` kernel, its matrices `W_ij` to them are uniform (Aly et al. 2019).

    At most half of the inputs are dedicated, and the rest are uniform. A label in no pattern
    would otherwise start as a zero capsule, which has no gradient.

    Args:
        patterns: Sets of label indices, the most important first.

    Example:

    >>> start = LabelCooccurrence.from_labels(np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]]))
    >>> start((3, 3)).numpy()[0].tolist()
    [1.0, 1.0, 0.0]
    >>> layer = keras.layers.Dense(3, "sigmoid", kernel_initializer=start)
    """

    def __init__(self, patterns: Sequence[Sequence[int]]) -> None:
        self.patterns = [[int(label) for label in pattern] for pattern in patterns]

    @classmethod
    def from_labels(cls, labels: Any) -> Self:
        """Collects the label sets of two or more, the most frequent first.

        Args:
            labels: `[texts, num_labels]`, sparse or dense. Give the training texts alone.

        Returns:
            The initializer.
        """
        rows = scipy.sparse.csr_array(labels) != 0
        rows.sort_indices()
        counts = collections.Counter(
            tuple(rows.indices[start:end].tolist())
            for start, end in itertools.pairwise(rows.indptr)
            if end - start > 1
        )
        return cls(sorted(counts, key=lambda pattern: (-counts[pattern], pattern)))

    def among(self, labels: Sequence[int]) -> Self:
        """Narrows the patterns to some labels.

        Each input keeps its pattern, so the layers of a cascade dedicate it to the same texts.

        Args:
            labels: Those that a layer holds, in its order.

        Returns:
            That layer's initializer.
        """
        places = {label: place for place, label in enumerate(labels)}
        return type(self)([[places[j] for j in each if j in places] for each in self.patterns])

    def __call__(self, shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
        if len(shape) == 2:
            dedicated, connected = self._connections(*shape)
            uniform = keras.initializers.GlorotUniform()(shape, dtype)
            bound = ops.cast(connected * math.sqrt(6 / sum(shape)), uniform.dtype)
            return ops.where(dedicated, bound, uniform)
        if len(shape) == 4:
            dedicated, connected = self._connections(shape[-1], shape[0])
            kept = (connected | ~dedicated).T[:, None, None]
            return ops.where(kept, glorot_start(shape)(shape, dtype), 0)
        raise ValueError(
            f"The kernel must be a dense layer's or a `ClassCaps` layer's. Received: shape={shape}"
        )

    def _connections(self, inputs: int, labels: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns which inputs are dedicated, `[inputs, 1]`, and to what, `[inputs, labels]`."""
        patterns = self.patterns[: inputs // 2]
        connected = np.zeros((inputs, labels), bool)
        for row, pattern in enumerate(patterns):
            if not all(0 <= label < labels for label in pattern):
                raise ValueError(
                    f"A pattern must hold labels from 0 to {labels - 1}. "
                    f"Received: pattern={pattern}"
                )
            connected[row, pattern] = True
        return np.arange(inputs)[:, None] < len(patterns), connected

    def get_config(self) -> dict[str, Any]:
        return {"patterns": self.patterns}
