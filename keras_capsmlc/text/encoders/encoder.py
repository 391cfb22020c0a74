import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.support.checks import require_choice
from keras_capsmlc.text.encoders.transformer import Transformer
from keras_capsmlc.text.pieces import Pieces
from keras_capsmlc.text.words import as_tensor, split_words

# Saved models name these kinds, so a name is never changed or given to another class.
TOKENIZERS: dict[str, Any] = {"pieces": Pieces}
TRANSFORMERS: dict[str, Any] = {"transformer": Transformer}


class Encoder(keras.layers.Layer):
    """A pretrained transformer with its tokeniser. `load_encoder` reads one from a model hub.

    The constructor makes every weight, for a saved model to fill.

    Args:
        tokenizer: A `kind` from `TOKENIZERS`, and the `config` that its class takes.
        transformer: A `kind` from `TRANSFORMERS`, and the `config` that its class takes.

    Attributes:
        tokenizer: Its `encode(words)` returns `[texts, length]` int32 ids, and each one's place
            among the batch's words, or -1. Piece `n` has id `n + 1`, since 0 is padding.
        transformer: Maps those ids to `[texts, length, width]` float32 states.
        width: The size of a state.
    """

    def __init__(self, tokenizer: Mapping[str, Any], transformer: Mapping[str, Any]) -> None:
        super().__init__(dtype="float32")
        self.tokenizer = _build("tokenizer", tokenizer, TOKENIZERS)
        self.transformer = _build("transformer", transformer, TRANSFORMERS)
        self.width: int = transformer["config"]["width"]
        # As text, since Keras would replace a dictionary with a tracked one of its own.
        self._arguments = json.dumps({"tokenizer": tokenizer, "transformer": transformer})
        self.trainable = False
        self.built = True

    def ids(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the `[texts, length]` ids of the texts' pieces, padded with zeros."""
        return self._tokenise(as_tensor(texts)).numpy()

    def states(self, ids: np.ndarray) -> np.ndarray:
        """Returns the `[texts, length, width]` states of `ids`."""
        return self._transform(tf.constant(ids, tf.int32)).numpy()

    def get_config(self) -> dict[str, Any]:
        return json.loads(self._arguments)

    @functools.cached_property
    def _tokenise(self) -> Any:
        function = tf.function(
            lambda texts: self.tokenizer.encode(split_words(texts))[0], autograph=False
        )
        return function.get_concrete_function(tf.TensorSpec([None], tf.string))

    @functools.cached_property
    def _transform(self) -> Any:
        function = tf.function(lambda ids: self.transformer(ids), autograph=False)
        return function.get_concrete_function(tf.TensorSpec([None, None], tf.int32))


def _build(name: str, part: Mapping[str, Any], kinds: Mapping[str, Any]) -> Any:
    return kinds[require_choice(f"{name}.kind", part["kind"], kinds)](**part["config"])
