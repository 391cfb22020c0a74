import keras
from keras import ops

from keras_capsmlc.poincare import Tensor


def take_rows(table: keras.Variable, rows: Tensor) -> Tensor:
    """Returns rows of a weight without copying it.

    Given a Keras variable, `ops.take` reads all of it first, and TensorFlow copies a variable
    on each such read once it has had a sparse update. The backend's own variable is not read.
    """
    return ops.take(table.value, rows, axis=0)


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class WordTable(keras.layers.Embedding):
    """An `Embedding` whose cost does not grow with the vocabulary.

    Input shape: `[batch, length]`. Output shape: `[batch, length, output_dim]`.
    """

    def call(self, inputs: Tensor) -> Tensor:
        return ops.cast(take_rows(self.embeddings, ops.cast(inputs, "int32")), self.compute_dtype)
