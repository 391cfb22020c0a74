import importlib
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.true_labels import showing_labels
from keras_capsmlc.losses import CrossEntropy
from keras_capsmlc.metrics import NDCGAtK, PrecisionAtK
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.targets import multi_hot

_IS_TENSORFLOW = keras.backend.backend() == "tensorflow"


def later(module: str) -> Any:
    """Imports a part that needs TensorFlow, which a model of token ids does not."""
    return importlib.import_module(f"keras_capsmlc.{module}")


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TextModel(keras.Model):
    """A functional model from token ids to the labels' probabilities, which also takes strings.

    With a preprocessor, it comes compiled. `fit`, `evaluate` and `predict` then take strings and
    lists of label names, or a `tf.data.Dataset` of batches of strings, alone or with ragged names.
    `save` keeps the preprocessor, and `export` writes a SavedModel that takes raw text.

    It takes token ids either way, on any backend: ragged, or with 0 for padding on either side.
    Their targets may be multi-hot, sparse, or label ids with -1 for padding. Layers that sample
    from the true labels, such as `AdaptiveRouting`, see them in training.

    Args:
        inputs: The functional graph's `[batch, length]` token ids.
        outputs: Its `[batch, labels]` probabilities.
        preprocessor: A `layers.TextPreprocessor`, or None for a model of token ids alone.
        name: As for any Keras model.
        trainable: Likewise.

    Example:

    >>> texts, labels = ["a cat", "the cat", "a dog", "the dog"], [["cats"]] * 2 + [["dogs"]] * 2
    >>> from keras_capsmlc.layers import TextPreprocessor
    >>> preprocessor = TextPreprocessor.from_texts(texts, labels)
    >>> token_ids = keras.Input((None,), dtype="int32")
    >>> words = keras.layers.Embedding(preprocessor.vocabulary_size, 8)(token_ids)
    >>> chances = keras.layers.Dense(2, "sigmoid")(keras.layers.GlobalMaxPooling1D()(words))
    >>> model = TextModel(token_ids, chances, preprocessor)
    >>> _ = model.fit(texts, labels, epochs=1, verbose=0)
    >>> model.predict(["One more cat"], verbose=0).shape
    (1, 2)
    """

    predict_function: Any

    def __init__(
        self,
        inputs: Any,
        outputs: Any,
        preprocessor: Any = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> None:
        super().__init__(inputs=inputs, outputs=outputs, name=name, trainable=trainable)
        self.preprocessor = preprocessor
        if preprocessor is not None:
            if self.outputs[0].shape[-1] != len(self.label_names):
                raise InputError(
                    f"Expected an output for each of {len(self.label_names)} labels. "
                    f"Received: outputs.shape={self.outputs[0].shape}"
                )
            self.compile()

    def __setattr__(self, name: str, value: Any) -> None:
        # The preprocessor is saved with the model, but its tables are not the network's weights.
        if name == "preprocessor":
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    @property
    def label_names(self) -> list[str]:
        """The names of the output's columns."""
        if self.preprocessor is None:
            raise AttributeError("A model with no preprocessor has no `label_names`.")
        return self.preprocessor.label_names

    @property
    def recipe_options(self) -> Mapping[str, Any]:
        """The recipe's settings for training on strings, where they are not the usual ones."""
        return {}

    def recipe_loss(self) -> Any:
        """Returns the loss that `compile` takes by default."""
        return CrossEntropy()

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """As Keras'. With a preprocessor, what is not given is the recipe's.

        Args:
            *args: Those of `keras.Model.compile`, which may also be given by name.
        """
        given = _named(keras.Model.compile, args, kwargs)
        if self.preprocessor is not None:
            defaults = {"loss": self.recipe_loss(), "metrics": [PrecisionAtK(1), NDCGAtK(5)]}
            if "optimizer" not in given:
                given["optimizer"] = later("fitting.strings").recipe_optimizer(self)
            given = defaults | {"jit_compile": False, "auto_scale_loss": False} | given
        super().compile(**given)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # On loading, Keras drops the loss and the optimizer of a model that overrides `compile`.
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As Keras'. On strings, `epochs` and `batch_size` default to the recipe's.

        Args:
            *args: Those of `keras.Model.fit`, which may also be given by name.

        Returns:
            Each epoch's loss and metrics.
        """
        given = _named(keras.Model.fit, args, kwargs)
        if given.get("class_weight") is not None:
            raise InputError(
                "Keras' `class_weight` weighs only a text's first label. Weigh the texts with "
                "`sample_weight`, or the labels with `losses.CrossEntropy(label_weights=...)`."
            )
        given = {name: value for name, value in given.items() if value is not None}
        if self._reads_strings(given.get("x")):
            given = later("fitting.strings").for_fit(self, given)
        return super().fit(**given)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """As Keras'. A label that the model has no column for is left out, with a warning.

        Args:
            *args: Those of `keras.Model.evaluate`, which may also be given by name.

        Returns:
            The loss and the metrics.
        """
        given = _named(keras.Model.evaluate, args, kwargs)
        if self._reads_strings(given.get("x")):
            given = later("fitting.strings").for_evaluate(self, given)
        return super().evaluate(**given)

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        """As Keras'.

        Args:
            *args: Those of `keras.Model.predict`, which may also be given by name.

        Returns:
            `[texts, labels]` probabilities, in the order of `label_names`.
        """
        given = _named(keras.Model.predict, args, kwargs)
        if self._reads_strings(given.get("x")):
            return later("fitting.strings").predicted(self, super().predict, given)
        return super().predict(**given)

    def export(
        self, filepath: Any, format: str = "tf_saved_model", *args: Any, **kwargs: Any
    ) -> None:
        """As Keras'. With a preprocessor, a SavedModel maps `text` to `labels` and `scores`.

        The other formats, and one with an `input_signature`, take token ids.

        Args:
            filepath: The folder or the file to write.
            format: One of those of `keras.Model.export`, whose other arguments may follow.
        """
        given = _named(keras.Model.export, (filepath, format, *args), kwargs)
        if self.preprocessor is None or format != "tf_saved_model" or given.get("input_signature"):
            super().export(**given)
        else:
            later("serving.export_writer").export_network(self, filepath)

    def get_config(self) -> dict[str, Any]:
        config = self.network_config()
        if self.preprocessor is not None:
            config["preprocessor"] = keras.saving.serialize_keras_object(self.preprocessor)
        return config

    def network_config(self) -> dict[str, Any]:
        """Returns the config of the same model with no preprocessor."""
        return keras.Model(self.input, self.output, name=self.name).get_config()

    def described(self) -> tuple[str, dict[str, Any]]:
        """Returns the class and the arguments from which `registry.build_network` builds it."""
        return TextModel.__name__, json.loads(json.dumps(self.network_config()))

    def label_vectors(self) -> np.ndarray | None:
        """Returns a `[num_labels, d]` tangent vector for each label, if the model learns any."""
        return None

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        preprocessor = keras.saving.deserialize_keras_object(config.pop("preprocessor", None))
        graph = keras.Model.from_config(config)
        return cls(graph.input, graph.output, preprocessor, name=graph.name)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_text(inputs):
            raise InputError(
                "Only `fit`, `evaluate` and `predict` take strings. Elsewhere, give the model "
                "token ids: `model.preprocessor(texts)`."
            )
        is_ragged = hasattr(inputs, "to_tensor")
        inputs, shape = inputs.to_tensor() if is_ragged else inputs, self.inputs[0].shape
        if len(self.inputs) == 1 and shape[1] and getattr(inputs, "shape", shape)[1] != shape[1]:
            rest = [[0, 0]] * (len(shape) - 2)  # A preprocessor's batch is as wide as its texts.
            inputs = ops.pad(inputs, [[0, 0], [0, shape[1]], *rest])[:, : shape[1]]
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if len(self.inputs) == 1 and tuple(self.inputs[0].shape) == (None, None):
            inputs = keras.tree.map_structure(_padded_behind, inputs)
        return super().call(inputs, training=training, mask=mask)

    def train_step(self, *step: Any) -> Any:
        with showing_labels(*keras.utils.unpack_x_y_sample_weight(step[-1])[1:]):
            return super().train_step(*step)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        return super().compute_loss(x, _like(y, y_pred), y_pred, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        metrics = super().compute_metrics(x, _like(y, y_pred), y_pred, sample_weight)
        return (
            later("fitting.workarounds").for_workers(self, metrics) if _IS_TENSORFLOW else metrics
        )

    def _make_function(self, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        step = super()._make_function(*args, **kwargs)
        return later("fitting.workarounds").traced_once(self, step) if _IS_TENSORFLOW else step

    def make_predict_function(self, force: bool = False) -> None:
        is_new = force or self.predict_function is None
        super().make_predict_function(force)
        if is_new and _IS_TENSORFLOW:
            self.predict_function = later("fitting.workarounds").for_any_size(self)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Under a strategy, Keras sums the replicas' first batches to learn their shapes, and
        # fails when they differ in size. The strategy's own first step builds the model too.
        if not _IS_TENSORFLOW or self.distribute_strategy.num_replicas_in_sync == 1:
            super()._maybe_symbolic_build(iterator=iterator, data_batch=data_batch)

    def _reads_strings(self, x: Any) -> bool:
        is_text = _is_text(x)
        if is_text and self.preprocessor is None:
            raise InputError(
                "This model has no preprocessor, so it takes token ids. For one that takes "
                "strings, use `from_texts`."
            )
        return is_text or (self.preprocessor is not None and isinstance(x, list) and not x)


def _is_text(x: Any) -> bool:
    """Whether some input of `fit` holds strings, and not numbers."""
    if isinstance(x, list | tuple):
        return any(map(_is_text, x))
    if hasattr(x, "select_dtypes"):  # It is a data frame.
        return x.select_dtypes("number").shape != x.shape
    if hasattr(x, "element_spec"):  # It is a dataset.
        x = keras.tree.flatten(x.element_spec)[0]
    kind = getattr(x, "dtype", getattr(x, "type", ""))  # Arrow says `type`.
    name = str(getattr(kind, "name", kind)).lower().removeprefix("large_")
    return isinstance(x, str | bytes) or name.startswith(("str", "bytes", "object", "categor"))


def _named(method: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """Returns the arguments of a call to one of Keras' methods, all by name."""
    named = dict(inspect.signature(method).bind(None, *args, **kwargs).arguments)
    del named[next(iter(named))]  # The model itself.
    return named.pop("kwargs", {}) | named


def _like(targets: Any, outputs: Any) -> Any:
    """Returns any form of targets as multi-hot, for a model whose output is `[batch, labels]`."""
    shape: Any = getattr(outputs, "shape", ())
    if targets is None or len(shape) != 2 or shape[1] is None:
        return targets
    return multi_hot(targets, shape[1])


def _padded_behind(token_ids: Tensor) -> Tensor:
    """Moves each text's leading padding to its end, and gives a batch of no columns one."""
    token_ids = ops.convert_to_tensor(token_ids)
    if token_ids.shape[1] in (None, 0):
        missing = 1 if token_ids.shape[1] == 0 else ops.maximum(1 - ops.shape(token_ids)[1], 0)
        token_ids = ops.pad(token_ids, [[0, 0], [0, missing]])
    width = ops.shape(token_ids)[1]
    leading = ops.argmax(ops.cast(ops.not_equal(token_ids, 0), "int32"), axis=1, keepdims=True)
    return ops.take_along_axis(token_ids, (ops.arange(width) + leading) % width, axis=1)
