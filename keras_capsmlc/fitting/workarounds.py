"""What Keras' `fit` needs on TensorFlow, beyond what it does itself."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


def for_workers(model: keras.Model, metrics: dict[str, Any]) -> dict[str, Any]:
    """Across workers, Keras averages each metric along an axis 0 that a scalar lacks."""
    if not isinstance(model.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return metrics
    return {name: tf.reshape(value, [1]) for name, value in metrics.items()}


def traced_once(model: keras.Model, keras_step: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a model's step, traced for a dataset's open shapes.

    Keras traces for the first batch's own shape, and again for each size that changes. That takes
    seconds each time, and gives a NaN loss to a replica whose first batch is empty.
    """
    if model.run_eagerly or model.jit_compile or model.steps_per_execution > 1:
        return keras_step
    trace = _tracer(tf.function(lambda batch: keras_step([batch]), autograph=False))

    def step(batches: Any) -> Any:
        if not hasattr(batches, "element_spec"):
            return keras_step(batches)
        return trace(batches.element_spec)(next(batches))

    return step


def for_any_size(model: keras.Model) -> Callable[..., Any]:
    """Returns a model's `predict_function`, traced likewise for batches of any size and length."""
    keras_step = model.predict_function
    if model.run_eagerly or model.jit_compile or model.inputs[0].shape[1] is not None:
        return keras_step
    trace = _tracer(keras_step)

    def opened(x: Any) -> tf.TensorSpec:
        return tf.TensorSpec([None, None, *x.shape[2:]][: x.shape.rank], x.dtype)

    def step(batches: Any) -> Any:
        if not all(isinstance(each, tf.Tensor) for each in tf.nest.flatten(batches)):
            return keras_step(batches)
        return trace(tf.nest.map_structure(opened, batches))(batches)

    return step


def _tracer(function: Any) -> Callable[[Any], Any]:
    """Returns a `tf.function`'s trace for some specs, sooner than its own cache finds it."""
    traced: dict[str, Any] = {}

    def trace(specs: Any) -> Any:
        if (key := repr(specs)) not in traced:
            traced[key] = function.get_concrete_function(specs)
        return traced[key]

    return trace
