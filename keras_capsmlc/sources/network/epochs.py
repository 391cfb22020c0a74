"""Trains the network by `model.fit`, an epoch at a time, keeping the best weights."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_capsmlc.models.zoo_model import ZooModel
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network.batches import Batches
from keras_capsmlc.sources.network.lazy_adam import LazyAdam
from keras_capsmlc.sources.network.schedule import Schedule
from keras_capsmlc.sources.network.weight_pieces import fill, is_large, pieces_of, snapshot
from keras_capsmlc.support.progress import duration

_NAN_ADVICE = "The likely cause is too high a learning rate: lower --options=learning_rate=X."


def fit_network(
    job: Job,
    network: Any,
    make_loss: Callable[[], Any] | None,
    batches: Batches,
    validate: Callable[[], float] | None,
) -> tuple[tuple[dict[str, Any], ...], BaseException | None]:
    """Trains a copy of `network` under the job's strategy, and leaves the best weights in it.

    Args:
        make_loss: None is binary cross-entropy, summed over labels.
        validate: Returns the validation nDCG@5 of `network` as it stands. With none, the last
            epoch is the best.

    Returns:
        Each epoch's `epoch`, `loss` and `nDCG@5`, and why training ended early, if it did.
    """
    options, schedule = batches.options, Schedule(batches.options, batches.steps)
    # The trainer keeps to the CPU, and here the strategy chooses the devices.
    with tf.device(None), job.strategy.scope(), _precision(options.mixed_precision):
        learner = _learner(network, options.mixed_precision)
        loss = make_loss() if make_loss else lambda a, b: summed_cross_entropy(a, b, False)
        optimizer = LazyAdam(schedule, options.lazy)
        learner.compile(optimizer, loss, jit_compile=False, auto_scale_loss=False)
        learner.optimizer.build(learner.trainable_weights)
    trace_once(learner)
    # Unlike `weights`, `variables` has the dropout layers' random states too.
    state = pieces_of([*learner.variables, *learner.optimizer.variables])
    weights, own_weights = pieces_of(learner.weights), pieces_of(network.weights)

    history: list[dict[str, Any]] = []
    stopped = None
    if saved := job.checkpoint.stream("network"):
        history = saved[0]["history"]
        fill(state, saved[1])
        job.progress.say(f"Resuming after epoch {len(history)}.")
    best = snapshot(weights, saved[1] if saved else weights)

    # A fit on fewer texts may have had more epochs. Past its own, this one's rate is below zero.
    epochs = min(job.stop_after or schedule.epochs, schedule.epochs)
    bar = job.progress.bar("Training", total=(epochs - len(history)) * batches.steps)
    try:
        while len(history) < epochs and _since_best(history) < schedule.patience:
            epoch, since = len(history) + 1, time.monotonic()
            with tf.device(None):
                watch = [_Watch(bar, epoch)]
                logs = learner.fit(
                    batches.dataset(epoch), shuffle=False, verbose=0, callbacks=watch
                )
            loss = float(logs.history["loss"][0])
            # The last step's loss was taken before its update.
            if not all(np.isfinite(weight).all() for weight in weights):
                raise FloatingPointError(f"A weight became nan in epoch {epoch}. {_NAN_ADVICE}")
            fill(own_weights, weights)
            history.append({"epoch": epoch, "loss": loss, "nDCG@5": validate and validate()})
            if _since_best(history) == 0:
                best = snapshot(weights, weights)
            job.checkpoint.write("network", {"history": history}, [*state, *best])
            measured = f", validation nDCG@5 {100 * history[-1]['nDCG@5']:.1f}" if validate else ""
            job.progress.say(
                f"Epoch {epoch} of {epochs}: loss {loss:.3f}{measured} "
                f"({duration(time.monotonic() - since)})"
            )
    except (KeyboardInterrupt, FloatingPointError) as error:
        stopped = error
    bar.close()
    fill(own_weights, best)
    return tuple(history), stopped


def _learner(network: Any, mixed_precision: bool) -> Any:
    """Returns a copy for the current strategy. That of a very large one shares its weights."""
    is_plain = not (
        mixed_precision or tf.distribute.has_strategy() or tf.config.list_logical_devices("GPU")
    )
    has_usual_step = type(network).train_step is ZooModel.train_step
    if is_plain and has_usual_step and any(map(is_large, network.weights)):
        # Compiling the network itself would tie Adam's moments to it for good.
        return ZooModel(network.input, network.output, {})
    learner = type(network).from_config(network.get_config())
    fill(pieces_of(learner.weights), pieces_of(network.weights))
    return learner


class _Watch(keras.callbacks.Callback):
    """Moves the progress bar, and stops at the first loss that is not a number."""

    def __init__(self, bar: Any, epoch: int) -> None:
        super().__init__()
        self._bar, self._epoch = bar, epoch

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        if not math.isfinite(logs["loss"]):
            raise FloatingPointError(
                f"The loss became {logs['loss']} at step {batch + 1} of epoch {self._epoch}. "
                + _NAN_ADVICE
            )
        if batch == 0:
            self._bar.unpause()  # Tracing the step says nothing of the time that is left.
        self._bar.update()


def trace_once(learner: keras.Model) -> None:
    """Makes `fit` trace its step for the dataset's open shapes.

    Keras traces for the first batch's own shape, and again for each size that changes. That takes
    seconds each time, and gives a NaN loss to a replica whose first batch is empty.
    """
    learner.make_train_function()
    keras_step = learner.train_function
    traced: list[Any] = []

    def step(batches: Any) -> Any:
        if not traced:
            function = tf.function(lambda batch: keras_step([batch]), autograph=False)
            traced.append(function.get_concrete_function(batches.element_spec))
        return traced[0](next(batches))

    learner.train_function = step


@contextlib.contextmanager
def _precision(mixed: bool) -> Iterator[None]:
    """Builds layers in mixed precision. bfloat16 has float32's range, so no loss is scaled."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed else before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def _since_best(history: list[dict[str, Any]]) -> int:
    """Returns the epochs since the best one. Of equals, the one trained longer counts."""
    scores = [epoch["nDCG@5"] or 0 for epoch in reversed(history)]
    return scores.index(max(scores)) if scores else 0


def summed_cross_entropy(truth: tf.Tensor, found: tf.Tensor, logits: bool = True) -> tf.Tensor:
    return ops.sum(ops.binary_crossentropy(truth, found, logits), axis=-1)
