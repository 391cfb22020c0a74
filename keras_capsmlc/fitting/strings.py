"""Turns the strings and label names that a `TextModel` is given into the batches that it takes."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.data.in_memory import as_texts, plain_labels
from keras_capsmlc.errors import InputError
from keras_capsmlc.fitting.batches import Batches, Inputs, for_workers, with_dropout
from keras_capsmlc.fitting.epochs import optimizer_for
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.fitting.optimizer import LazyAdam
from keras_capsmlc.fitting.preprocessor import TextPreprocessor
from keras_capsmlc.fitting.start import reading_of, untrained
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.options import among, checked, declared_by, filled
from keras_capsmlc.support.progress import Progress

Arguments = dict[str, Any]
# `capsmlc train` applies these. With `fit`, a callback or Keras' dtype policy does.
_TRAINERS_OWN = {"patience", "mixed_precision", "compact"}


def from_texts(
    kind: Any,
    texts: Any,
    labels: Any,
    recipe: Mapping[str, Any],
    given: Mapping[str, Any],
    hierarchy: Hierarchy | None,
    encoder: Any,
) -> Any:
    """Returns a compiled network of a `kind`, with a `recipe`'s options and the `given` ones."""
    own = declared_by(NetworkOptions)
    known = {*own, *kind.option_types(), "vectors", "name"} - _TRAINERS_OWN
    if "patience" in given:
        raise TypeError("`from_texts` has no argument `patience`. Give `fit` an `EarlyStopping`.")
    if unknown := sorted(given.keys() - known):
        raise TypeError(f"{kind.__name__}.from_texts has no argument `{unknown[0]}`.")
    options = {**recipe, **given} | {x: checked(x, given[x], own[x]) for x in given.keys() & own}
    if "epochs" in given:
        options["min_steps"] = given.get("min_steps", 0)
    reading = reading_of(filled(NetworkOptions, options))
    preprocessor, read, targets = TextPreprocessor.learned(
        texts, labels, hierarchy, encoder, **reading
    )
    levels = list(map(preprocessor.hierarchy.depth, preprocessor.label_names))
    vocabulary, width = preprocessor.vocabulary, encoder and preprocessor.encoder.width
    tokens = vocabulary and Inputs.of(read, vocabulary).tokens
    model = untrained(
        kind, options, targets, levels, vocabulary, tokens, width, _seed(), Progress(False)
    )
    return model.reading(preprocessor, among(options, own))


def recipe_optimizer(model: TextModel) -> LazyAdam:
    """Returns a new optimizer with the model's recipe."""
    return optimizer_for(filled(NetworkOptions, model.recipe_options))


def for_fit(model: TextModel, given: Arguments) -> Arguments:
    """Returns the arguments of `fit`, with batches in place of strings and names."""
    options, given = _options(model, given.get("batch_size")), dict(given)
    x, y, weights, _ = (given.pop(n, None) for n in ("x", "y", "sample_weight", "batch_size"))
    held, first = given.pop("validation_data", None), given.get("initial_epoch", 0)
    if (share := given.pop("validation_split", 0)) and held is None:
        if isinstance(x, tf.data.Dataset):
            raise InputError("`validation_split` cannot split a dataset. Give `validation_data`.")
        x, y = as_texts(x), plain_labels(y)
        cut = int(len(x) * (1 - share))
        held = tuple(None if part is None else part[cut:] for part in (x, y, weights))
        x, y, weights = (None if part is None else part[:cut] for part in (x, y, weights))

    if isinstance(x, tf.data.Dataset):
        given["x"] = _mapped(model, _labelled(x, y, weights), options.word_dropout, strict=True)
        steps = given.get("steps_per_epoch") or _count(x)
        epochs = given.setdefault("epochs", options.epochs_for(steps, len(model.label_names)))
        if "steps_per_epoch" not in given:  # Several workers must know where an epoch ends.
            given |= {"x": given["x"].repeat(), "steps_per_epoch": steps}
    else:
        batches = _batches(model, x, y, weights, options, to_learn=True)
        steps = given["steps_per_epoch"] = given.get("steps_per_epoch") or batches.steps
        epochs = given.setdefault("epochs", options.epochs_for(steps, len(model.label_names)))
        given["x"] = batches.epochs(first, first - (first - epochs) * steps // batches.steps + 1)
    if held is not None:
        parts = (held,) if isinstance(held, tf.data.Dataset) else held
        named = dict(zip(("x", "y", "sample_weight"), parts, strict=False))
        named["batch_size"] = given.pop("validation_batch_size", None)
        given["validation_data"] = (
            for_evaluate(model, named)["x"] if model._reads_strings(parts[0]) else held
        )
    if isinstance(model.optimizer, LazyAdam):
        model.optimizer.plan(epochs * steps, min(options.epochs, epochs), first * steps)
    return given | {"shuffle": False}


def for_evaluate(model: TextModel, given: Arguments) -> Arguments:
    """Returns the arguments of `evaluate`, with batches in place of strings and names."""
    given = dict(given)
    x, y, weights, size = (given.pop(n, None) for n in ("x", "y", "sample_weight", "batch_size"))
    if isinstance(x, tf.data.Dataset):
        return given | {"x": _mapped(model, _labelled(x, y, weights))}
    return given | {"x": _batches(model, x, y, weights, _options(model, size, True)).whole()}


def predicted(model: TextModel, predict: Callable[..., Any], given: Arguments) -> np.ndarray:
    """Returns what Keras' `predict` makes of strings, in their order."""
    given = dict(given)
    x, size = given.pop("x"), given.pop("batch_size", None)
    if isinstance(x, tf.data.Dataset):
        return predict(_mapped(model, x.map(lambda texts, *_: texts)), **given)
    if steps := given.pop("steps", None):
        x = as_texts(x)[: steps * _options(model, size, True).batch_size]
    batches = Batches(_inputs(model, x, False), _options(model, size, True))
    if not batches.steps:
        return np.zeros((0, len(model.label_names)), np.float32)
    return predict(batches.whole(), **given)[np.argsort(batches.by_length)]


def _options(model: TextModel, batch_size: int | None, is_held: bool = False) -> NetworkOptions:
    options = filled(NetworkOptions, model.recipe_options)
    if batch_size is None:
        return options.when_held() if is_held else options
    require_counts(batch_size=batch_size)
    return dataclasses.replace(options, batch_size=batch_size, max_steps=None)


def _seed() -> int:
    """Returns one that `keras.utils.set_random_seed` settles, and that several workers share."""
    strategy = tf.distribute.get_strategy()
    if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return 0
    return int(np.random.randint(2**31))


def _inputs(model: TextModel, texts: Any, to_learn: bool) -> Inputs:
    preprocessor = model.preprocessor
    read = preprocessor.read(texts, to_learn).encoded(preprocessor.encoder, Progress(False))
    return Inputs.of(read, preprocessor.vocabulary) if len(read) else Inputs(read.words)


def _batches(
    model: TextModel, x: Any, y: Any, weights: Any, options: NetworkOptions, to_learn: bool = False
) -> Batches:
    inputs = _inputs(model, x, to_learn)
    if not (count := len(inputs.tokens)):
        raise InputError("Expected at least one text. Received: none")
    targets = model.preprocessor.targets(y, count, strict=to_learn)
    if weights is not None and (weights := np.asarray(weights, np.float32)).shape != (count,):
        raise InputError(f"Expected a weight for each of {count} texts. Received: {weights.shape}")
    with model.distribute_strategy.scope():
        return Batches(inputs, options, targets, weights, _seed() if to_learn else 0)


def _count(batches: tf.data.Dataset) -> int:
    count = int(batches.cardinality())
    if count == tf.data.INFINITE_CARDINALITY:
        raise InputError("An endless dataset needs `steps_per_epoch`.")
    if count == tf.data.UNKNOWN_CARDINALITY:
        count = sum(1 for _ in batches)
    if not count:
        raise InputError("Expected at least one batch. Received: an empty dataset")
    return count


def _labelled(batches: tf.data.Dataset, y: Any, weights: Any) -> tf.data.Dataset:
    if y is not None or weights is not None or len(tf.nest.flatten(batches.element_spec)) < 2:
        raise InputError("Expected a dataset that itself holds the labels, and any weights.")
    return batches


def _mapped(
    model: TextModel, batches: tf.data.Dataset, dropout: float = 0.0, strict: bool = False
) -> tf.data.Dataset:
    """Returns a dataset of strings, with any names and weights, as the network takes it."""
    if tf.nest.flatten(batches.element_spec)[0].shape.rank == 0:
        raise InputError("Expected a dataset of batches of texts: call `batch`.")
    preprocessor, random = model.preprocessor, np.random.default_rng(_seed())
    columns = len(model.label_names)

    def targets(names: np.ndarray, starts: np.ndarray) -> np.ndarray:
        lists = [[x.decode() for x in own if x] for own in np.split(names, starts[1:])]
        return preprocessor.targets(lists, len(starts), strict).toarray()

    def convert(texts: tf.Tensor, *others: Any) -> Any:
        tokens = preprocessor(texts)
        if dropout and preprocessor.encoder is None:
            dropped = tf.numpy_function(
                lambda x: with_dropout(x, dropout, random), [tokens], tf.int32
            )
            tokens = tf.ensure_shape(dropped, [None, None])
        if not others:
            return (tokens,)
        names = others[0]
        if preprocessor.has_numerals and names.dtype.is_integer and names.shape[1:] != [columns]:
            names = tf.strings.as_string(names)
        if names.dtype != tf.string:
            return tokens, *others
        if not isinstance(names, tf.RaggedTensor):
            names = tf.RaggedTensor.from_tensor(tf.reshape(names, [tf.shape(names)[0], -1]))
        found = tf.numpy_function(targets, [names.values, names.row_starts()], tf.float32)
        return tokens, tf.ensure_shape(found, [None, columns]), *others[1:]

    return for_workers(batches.map(tf.autograph.experimental.do_not_convert(convert)))
