"""The sources that train one of the zoo's networks."""

import gc
import statistics
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation.ranking import ranking_width
from keras_capsmlc.fitting.batches import Batches, Inputs
from keras_capsmlc.fitting.epochs import Learner, best_epoch
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.fitting.start import reading_of, untrained
from keras_capsmlc.fitting.weight_pieces import fill, is_large, pieces_of
from keras_capsmlc.losses import CrossEntropy
from keras_capsmlc.models.hypercaps import HyperCaps
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import build_network
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.sources.source import Candidates, Fitted, Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.options import among, declared_by, filled
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.vocabulary import Vocabulary

_PROPOSED = 12
_OF_OTHER_FORMS = {"form", "windows", "compressed", "euclidean_candidates"}

# Not `predict_on_batch`: under a strategy, that gives each text's answer once for each replica.
_TRACED: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


class NetworkSource(Source):
    """A `TextModel` with its vocabulary.

    Args:
        vocabulary: The arguments of `Vocabulary`, or None if the network reads an encoder's states.
        model: The network's class.
        arguments: Its arguments.
        compact: Whether its word table is in 8 bits.
        network: The network, if it is built already.
    """

    Options: ClassVar[type] = NetworkOptions
    is_slow = reads_vectors = True

    def __init__(
        self,
        vocabulary: dict[str, Any] | None,
        model: str,
        arguments: dict[str, Any],
        compact: bool,
        network: TextModel | None = None,
    ) -> None:
        super().__init__(vocabulary=vocabulary, model=model, arguments=arguments, compact=compact)
        self.tokenizer: Any = vocabulary and Vocabulary(**vocabulary)
        self.network: Any = network or build_network(model, arguments)
        self.has_evidence = getattr(self.network, "has_evidence", False)
        if compact:
            self.network.get_layer("embedding").quantize("int8", type_check=False)

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        return recipe.model.option_types() | super().option_types(recipe)

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        best: list[int] = []
        for fold in folds:
            # A fit with no validation stops at the median of the other fits' best epochs.
            epochs = statistics.median_high(best) if best and not fold.validation else None
            yield (fitted := cls._fit(fold, setup, epochs))
            best.append(best_epoch(fitted.history))

    @classmethod
    def _fit(cls, fold: Fold, setup: Setup, most_epochs: int | None) -> Fitted:
        training, held, checkpoint, progress = fold
        _, trained, recipe, given, encoder, seed, strategy = setup
        options = filled(NetworkOptions, given)
        vocabulary = None if encoder else Vocabulary.fit(training.texts, **reading_of(options))
        inputs, width = Inputs.of(training.texts, vocabulary), encoder and encoder.width
        task = training.labels, list(map(trained.hierarchy.depth, trained.codes))
        network = untrained(
            recipe.model, given, *task, vocabulary, inputs.tokens, width, seed, progress
        )
        is_plain = strategy is tf.distribute.get_strategy() and not tf.distribute.has_strategy()
        is_plain &= not (options.mixed_precision or tf.config.list_logical_devices("GPU"))

        def build() -> TextModel:
            # Compiling the network itself would tie the optimizer's moments to it for good.
            if is_plain:
                return TextModel(network.input, network.output)
            return build_network(*network.described())

        learner = Learner(build, (recipe.loss or CrossEntropy)(), options, strategy, ranks=True)
        batches = Batches(inputs, options, training.labels, training.weights, seed)
        validation, weights = None, pieces_of(network.weights)
        if held:
            held_inputs = Inputs.of(held.texts, vocabulary)
            validation = Batches(held_inputs, options.when_held(), held.labels)
        history, stopped = learner.train(
            () if is_plain else weights, batches, validation, checkpoint, progress, most_epochs
        )
        if not is_plain:
            fill(weights, pieces_of(learner.model.weights))
        if any(map(is_large, network.weights)):
            del learner
            gc.collect()  # The optimizer's moments lie in a cycle, and are twice the weights' size.
        return Fitted(cls.of(vocabulary, network, options.compact), history, stopped)

    @classmethod
    def of(cls, vocabulary: Vocabulary | None, network: TextModel, compact: bool = False) -> Self:
        """Returns a source that holds this very network."""
        config, compact = vocabulary and vocabulary.get_config(), compact and vocabulary is not None
        source = cls(config, *network.described(), compact, network)
        if vocabulary is not None:
            source.tokenizer.set_weights(vocabulary.get_weights())
        return source

    def rank(self, batch: Batch) -> Candidates:
        width = ranking_width(self.network.output_shape[-1])
        chances, labels = tf.math.top_k(self._chances(batch), width)
        return Candidates(labels, _log_odds(chances))

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        chances = tf.gather(self._chances(batch), candidates.labels, batch_dims=1)
        return {"score": _log_odds(chances)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        text, places = self._input(batch)
        return {"score": batch.tokens_to_words(self.network.evidence(text, labels), places)}

    def label_vectors(self) -> np.ndarray | None:
        return self.network.label_vectors()

    def _chances(self, batch: Batch) -> tf.Tensor:
        return batch.once(self, lambda: self._run(self._input(batch)[0]))

    def _run(self, text: tf.Tensor) -> tf.Tensor:
        # Op by op, every intermediate result is kept: gigabytes, with a matrix for each vote.
        if tf.executing_eagerly() and any(map(is_large, self.network.weights)):
            if self.network not in _TRACED:
                network: Any = weakref.proxy(self.network)
                spec = tf.TensorSpec([None, None, *text.shape[2:]], text.dtype)
                _TRACED[self.network] = tf.function(
                    lambda x: network(x, training=False), [spec], autograph=False
                )
            return _TRACED[self.network](text)
        return self.network(text, training=False)

    def _input(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns what the network reads and, for token ids, their places among the words."""
        return self.tokenizer.encode(batch.words) if self.tokenizer else (batch.states, None)


def _log_odds(chances: tf.Tensor) -> tf.Tensor:
    chances = tf.clip_by_value(chances, 1e-12, 1 - 1e-7)
    return tf.math.log(chances / (1 - chances))


class WordCapsules(NetworkSource):
    """The network of `HyperCaps.from_texts`, as one of the default model's sources."""

    is_capsules = True

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        recipe = HyperCaps.recipe(reads_states=setup.encoder is not None)
        options = {**recipe.options, **setup.options}
        return super().fit(training, folds, setup._replace(recipe=recipe, options=options))

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        types = HyperCaps.option_types()
        return among(types, types.keys() - _OF_OTHER_FORMS) | declared_by(NetworkOptions)

    def propose(self, batch: Batch) -> tf.Tensor | None:
        if self.network.output_shape[-1] <= self.network.arguments["max_candidates"] * 4:
            return None  # So few labels are all candidates anyway.
        return tf.math.top_k(self._chances(batch), min(_PROPOSED, self.network.output_shape[-1]))[1]
