import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.packed_transformer import PackedTransformer
from keras_capsmlc.encoders.tokenizing.tokenizer import Tokenizer
from keras_capsmlc.encoders.top_layers import TopLayers
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.checks import require_choice, require_counts
from keras_capsmlc.text.words import OPENING_WORDS, as_tensor, split_words

# Saved models name these kinds, so a name is never changed or given to another class.
# An earlier format adds the kinds that only it has.
TOKENIZERS: dict[str, type] = {"tokenizer": Tokenizer}
TRANSFORMERS: dict[str, type] = {"packed": PackedTransformer}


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
        depth: The number of blocks.
    """

    def __init__(self, tokenizer: Mapping[str, Any], transformer: Mapping[str, Any]) -> None:
        super().__init__(dtype="float32")
        self.tokenizer = _build("tokenizer", tokenizer, TOKENIZERS)
        self.transformer = _build("transformer", transformer, TRANSFORMERS)
        self.width: int = transformer["config"]["width"]
        self.depth: int = transformer["config"]["depth"]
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

    def lower_states(self, ids: np.ndarray, top: int) -> np.ndarray:
        """Returns the `[texts, length, width]` states that enter the last `top` blocks."""
        return self._lower(tf.constant(ids, tf.int32), self._below(top)).numpy()

    def top_layers(self, top: int, **kwargs: Any) -> TopLayers:
        """Returns a trainable copy of the last `top` blocks, which reads `lower_states`.

        Args:
            top: The number of blocks.
            **kwargs: For `TopLayers`, such as `dropout`, `dtype` or `name`.
        """
        packed = self.transformer
        blocks, config = packed.blocks[self._below(top) :], packed.get_config()
        del config["pieces"], config["precision"]
        config["depth"] = top
        layer = TopLayers(**config, **kwargs)
        layer.fill([block.pairs() for block in blocks])
        if packed.relative:
            layer.distances.assign(packed.distances)
        return layer

    def with_top_layers(self, layer: TopLayers) -> "Encoder":
        """Returns a new encoder, whose last blocks have the weights of `layer`."""
        encoder, tuned = Encoder(**self.get_config()), layer.pairs()
        encoder.set_weights(self.get_weights())
        blocks = encoder.transformer.blocks[self._below(len(tuned)) :]
        for block, pairs in zip(blocks, tuned, strict=True):
            block.fill(pairs)
        return encoder

    def get_config(self) -> dict[str, Any]:
        return json.loads(self._arguments)

    def _below(self, top: int) -> int:
        require_counts(top=top)
        if top > self.depth:
            raise InputError(f"The encoder has only {self.depth} blocks. Received: top={top}")
        return self.depth - int(top)

    @functools.cached_property
    def _lower(self) -> Any:
        function = tf.function(self.transformer.states_after, autograph=False)
        spec = tf.TensorSpec([None, None], tf.int32)
        traced = functools.cache(lambda depth: function.get_concrete_function(spec, depth))
        return lambda ids, depth: traced(depth)(ids)

    @functools.cached_property
    def _tokenise(self) -> Any:
        function = tf.function(
            lambda texts: self.tokenizer.encode(split_words(texts, most_words=OPENING_WORDS))[0],
            autograph=False,
        )
        return function.get_concrete_function(tf.TensorSpec([None], tf.string))

    @functools.cached_property
    def _transform(self) -> Any:
        function = tf.function(lambda ids: self.transformer(ids), autograph=False)
        return function.get_concrete_function(tf.TensorSpec([None, None], tf.int32))


def _build(name: str, part: Mapping[str, Any], kinds: Mapping[str, type]) -> Any:
    kind = require_choice(f"{name}.kind", part["kind"], kinds)
    return kinds[kind](**part["config"])
