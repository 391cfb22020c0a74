import gc
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation.ranking import ranking_width
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import find_class
from keras_capsmlc.models.zoo_model import ZooModel
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network.batches import Batches
from keras_capsmlc.sources.network.epochs import fit_network
from keras_capsmlc.sources.network.network_inputs import Inputs
from keras_capsmlc.sources.network.network_options import NetworkOptions
from keras_capsmlc.sources.network.start import choose_vocabulary, start_word_table, untrained
from keras_capsmlc.sources.network.validation import validator
from keras_capsmlc.sources.network.weight_pieces import is_large
from keras_capsmlc.sources.source import Candidates, Fitted, Source
from keras_capsmlc.support.options import filled
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.vocabulary import Vocabulary


class NetworkSource(Source):
    """A `ZooModel` with its vocabulary.

    Args:
        vocabulary: The arguments of `Vocabulary`, or None if the network reads an encoder's states.
        model: The network's class.
        arguments: Its arguments.
        compact: Whether its word table is in 8 bits.
        network: The network, if it is already built.
    """

    Options: ClassVar[type] = NetworkOptions
    is_slow = reads_vectors = True
    has_evidence = False

    def __init__(
        self,
        vocabulary: dict[str, Any] | None,
        model: str,
        arguments: dict[str, Any],
        compact: bool,
        network: Any = None,
    ) -> None:
        super().__init__(vocabulary=vocabulary, model=model, arguments=arguments, compact=compact)
        self.tokenizer: Any = vocabulary and Vocabulary(**vocabulary)
        # Not `from_config`, which would build any Keras class that the arguments name.
        self.network = network or find_class(model, ZooModel)(**arguments)
        if compact:
            _round_word_table(self.network)

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        return recipe.model.option_types() | super().option_types(recipe)

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        options = filled(NetworkOptions, job.options)
        vocabulary = choose_vocabulary(job, options)
        inputs = Inputs.of(job.training.texts, vocabulary)
        network = untrained(job, job.recipe.model, vocabulary.size, options.max_length)
        start_word_table(job, options, network.get_layer("embedding"), vocabulary, inputs.tokens)
        validate = job.validation and validator(
            job, Inputs.of(job.validation.texts, vocabulary), lambda ids: _ranked(network, ids)
        )
        batches = Batches(job.training, inputs, options, job.seed)
        history, stopped = fit_network(job, network, job.recipe.loss, batches, validate or None)
        return Fitted(cls._of(vocabulary, network, options.compact), None, history, stopped)

    def rank(self, batch: Batch) -> Candidates:
        return _ranked(self.network, self.tokenizer.encode(batch.words)[0])

    def label_vectors(self) -> np.ndarray | None:
        return self.network.label_vectors()

    @classmethod
    def _of(cls, vocabulary: Vocabulary | None, network: Any, compact: bool) -> Self:
        """Returns the source of a trained network."""
        compact = compact and vocabulary is not None
        if compact:
            _round_word_table(network)
        config = vocabulary and vocabulary.get_config()
        if not compact and any(map(is_large, network.weights)):  # There is no room for another.
            gc.collect()  # Adam's moments are held in cycles.
            source = cls(config, type(network).__name__, network.arguments, compact, network)
            if vocabulary:
                source.tokenizer.set_weights(vocabulary.get_weights())
            return source
        source = cls(config, type(network).__name__, network.arguments, compact)
        source.set_weights(
            [*(vocabulary.get_weights() if vocabulary else ()), *network.get_weights()]
        )
        return source


def _ranked(network: Any, token_ids: tf.Tensor) -> Candidates:
    chances = tf.clip_by_value(network(token_ids, training=False), 1e-12, 1 - 1e-7)
    width = ranking_width(network.arguments["num_labels"])
    logits, labels = tf.math.top_k(tf.math.log(chances / (1 - chances)), width)
    return Candidates(labels, logits)


def _round_word_table(network: Any) -> None:
    network.get_layer("embedding").quantize("int8", type_check=False)
