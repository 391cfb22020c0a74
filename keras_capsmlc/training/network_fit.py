"""Trains the network by `model.fit`, an epoch at a time, keeping the best weights."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_capsmlc.training.batches import Batches
from keras_capsmlc.training.checkpoint import Checkpoint
from keras_capsmlc.training.lazy_adam import LazyAdam
from keras_capsmlc.training.progress import Progress, duration
from keras_capsmlc.training.schedule import Schedule

# The first steps trace and optimise the graph, and say nothing of the time that remains.
_SETTLING_STEPS = 3
_NAN_ADVICE = "The likely cause is too high a learning rate: lower --options=learning_rate=X."


@dataclasses.dataclass
class Outcome:
    """How the epochs went.

    Attributes:
        history: Each epoch's `epoch`, `loss` and validation `nDCG@5`.
        stopped: Why training ended before its time, if it did.
    """

    history: list[dict[str, float]]
    stopped: BaseException | None = None


def fit_network(
    network: Any,
    batches: Batches,
    validate: Callable[[], float],
    strategy: tf.distribute.Strategy,
    checkpoint: Checkpoint,
    progress: Progress,
) -> Outcome:
    """Trains a copy of `network` under `strategy`, and leaves the best weights in `network`.

    Args:
        validate: Returns the validation nDCG@5 of `network` as it stands.
    """
    recipe, schedule = batches.recipe, Schedule(batches.recipe, batches.steps)
    with strategy.scope(), _precision(recipe.mixed_precision):
        learner = type(network).from_config(network.get_config())
        learner.set_weights(network.get_weights())
        loss = recipe.loss() if recipe.loss else _summed_cross_entropy
        pretrained = [
            w for layer in learner.layers if layer.name == "encoder" for w in layer.weights
        ]
        optimizer = LazyAdam(schedule, recipe.lazy, pretrained)
        learner.compile(optimizer, loss, jit_compile=False, auto_scale_loss=False)
        learner.optimizer.build(learner.trainable_weights)
    _trace_once(learner)
    # Unlike `weights`, `variables` has the dropout layers' random states too.
    state = [*learner.variables, *learner.optimizer.variables]

    outcome, best = Outcome([]), network.get_weights()
    if saved := checkpoint.read("network"):
        outcome.history, best = saved[0]["history"], saved[1][len(state) :]
        for variable, value in zip(state, saved[1], strict=False):
            variable.assign(value)
        progress.say(f"Resuming after epoch {len(outcome.history)}.")

    history = outcome.history
    watch = _Watch(progress, (schedule.epochs - len(history)) * batches.steps)
    try:
        while len(history) < schedule.epochs and _since_best(history) < schedule.patience:
            epoch, since = len(history) + 1, time.monotonic()
            watch.title = f"Epoch {epoch} of {schedule.epochs}"
            dataset = batches.dataset(epoch)
            logs = learner.fit(dataset, shuffle=False, verbose=0, callbacks=[watch]).history
            weights = learner.get_weights()
            # The last step's loss was taken before its update.
            if not all(np.isfinite(weight).all() for weight in weights):
                raise FloatingPointError(f"A weight became nan in epoch {epoch}. {_NAN_ADVICE}")
            network.set_weights(weights)
            history.append({"epoch": epoch, "loss": float(logs["loss"][0]), "nDCG@5": validate()})
            if _since_best(history) == 0:
                best = network.get_weights()
            checkpoint.write("network", {"history": history}, [v.numpy() for v in state] + best)
            progress.say(
                f"{watch.title}: loss {history[-1]['loss']:.3f}, validation nDCG@5 "
                f"{100 * history[-1]['nDCG@5']:.1f} ({duration(time.monotonic() - since)})"
            )
    except (KeyboardInterrupt, FloatingPointError) as error:
        outcome.stopped = error
    network.set_weights(best)
    return outcome


class _Watch(keras.callbacks.Callback):
    """Shows the time that remains, and stops at the first loss that is not a number."""

    def __init__(self, progress: Progress, steps: int) -> None:
        super().__init__()
        self.title = ""
        self._progress, self._steps, self._done, self._since = progress, steps, 0, 0.0

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        if not math.isfinite(logs["loss"]):
            raise FloatingPointError(
                f"The loss became {logs['loss']} at step {batch + 1} of {self.title.lower()}. "
                + _NAN_ADVICE
            )
        if self._done < _SETTLING_STEPS:
            self._since = time.monotonic()
        elif time.monotonic() - self._since > 2:  # An estimate from less is wild.
            self._progress.update(self.title, self._done, self._steps, self._since)
        self._done += 1


def _trace_once(learner: keras.Model) -> None:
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


def _since_best(history: list[dict[str, float]]) -> int:
    """Returns the epochs since the best one. Of equals, the one trained longer counts."""
    scores = [epoch["nDCG@5"] for epoch in reversed(history)]
    return scores.index(max(scores)) if scores else 0


def _summed_cross_entropy(truth: tf.Tensor, chances: tf.Tensor) -> tf.Tensor:
    return ops.sum(ops.binary_crossentropy(truth, chances), axis=-1)
