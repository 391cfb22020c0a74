"""Trains any Keras model by `fit`, keeping its best epoch, so that a stopped run can resume."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.fitting.batches import Batches
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.fitting.optimizer import LazyAdam
from keras_capsmlc.fitting.weight_pieces import fill, pieces_of, snapshot
from keras_capsmlc.metrics import NDCGAtK
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.progress import Progress, duration

_NAN_ADVICE = "The likely cause is too high a learning rate: lower --options=learning_rate=X."
_NO_CHECKPOINT, _SILENT = Checkpoint(None, {}, False, False), Progress(False)


class Trained(NamedTuple):
    """What `Learner.train` gives.

    Attributes:
        history: Each epoch's `epoch`, `loss` and validation `nDCG@5`.
        stopped: Why training ended before its time, if it did.
    """

    history: tuple[dict[str, Any], ...]
    stopped: BaseException | None


def best_epoch(history: Sequence[dict[str, Any]]) -> int:
    """Returns the number of the best epoch, or 0 if there is none. Of equals, the last counts."""
    return max(((each["nDCG@5"] or 0, each["epoch"]) for each in history), default=(0, 0))[1]


def optimizer_for(options: NetworkOptions) -> LazyAdam:
    """Returns the optimizer that some options describe."""
    return LazyAdam(
        options.learning_rate,
        options.lazy,
        options.decay,
        options.table_gain,
        weight_decay=options.weight_decay,
    )


class Learner:
    """A compiled model on a strategy's devices. Tracing is slow, so it can be trained many times.

    Args:
        build: Makes the model, which is a `TextModel` if the strategy has several devices.
        loss: Its loss.
        options: How it trains.
        strategy: Where. By default, on one device.
        ranks: Whether it ranks labels, so that validation can measure its nDCG@5.
    """

    def __init__(
        self,
        build: Callable[[], keras.Model],
        loss: Any,
        options: NetworkOptions,
        strategy: tf.distribute.Strategy | None = None,
        ranks: bool = False,
    ) -> None:
        self.options, strategy = options, strategy or tf.distribute.get_strategy()
        # The trainer keeps to the CPU, and here the strategy chooses the devices.
        with tf.device(None), strategy.scope(), _precision(options.mixed_precision):
            self.model, metrics = build(), [NDCGAtK(5, "ndcg")] if ranks else None
            self.model.compile(
                optimizer_for(options),
                loss,
                metrics=metrics,
                jit_compile=False,
                auto_scale_loss=False,
            )
            self.model.optimizer.build(self.model.trainable_weights)

    def train(
        self,
        start: Iterable[Any],
        batches: Any,
        validation: Batches | None = None,
        checkpoint: Checkpoint = _NO_CHECKPOINT,
        progress: Progress = _SILENT,
        most_epochs: int | None = None,
    ) -> Trained:
        """Trains `model`, and leaves it with its best epoch's weights.

        Args:
            start: Values for its first weights. The others stay as they are.
            batches: It has the `steps` and the `epochs` of a `Batches`.
            validation: With none, the last epoch is the best.
            checkpoint: Where each epoch is kept.
            progress: Where to report.
            most_epochs: Where to stop, if that is before the options' end.
        """
        model = self.model
        epochs = self.options.epochs_for(batches.steps, model.output_shape[-1])
        fill(pieces_of(model.weights), start)
        model.optimizer.forget()
        model.optimizer.plan(epochs * batches.steps, self.options.epochs)
        # A fit on fewer texts may have had more epochs. Past its own, this one has no rate left.
        epochs = min(most_epochs or epochs, epochs)
        watch = _Watch(model, epochs, batches.steps, self.options, checkpoint, progress)
        done, stopped = len(watch.history), None
        try:
            if done < epochs and not watch.is_over:
                with tf.device(None):
                    model.fit(
                        batches.epochs(done, epochs),
                        validation_data=validation and validation.whole(),
                        initial_epoch=done,
                        epochs=epochs,
                        steps_per_epoch=batches.steps,
                        shuffle=False,
                        verbose=0,
                        callbacks=[watch],
                    )
        except (KeyboardInterrupt, FloatingPointError) as error:
            stopped = error
        watch.bar.close()
        fill(pieces_of(model.weights), watch.best)
        return Trained(tuple(watch.history), stopped)


class _Watch(keras.callbacks.Callback):
    """Reports each epoch, keeps the best, writes the checkpoint, and says when to stop."""

    def __init__(
        self,
        model: keras.Model,
        epochs: int,
        steps: int,
        options: NetworkOptions,
        checkpoint: Checkpoint,
        progress: Progress,
    ) -> None:
        super().__init__()
        self._epochs, self._patience = epochs, options.patience_for(steps)
        self._checkpoint, self._progress = checkpoint, progress
        # Unlike `weights`, `variables` has the dropout layers' random states too.
        self._state = pieces_of([*model.variables, *model.optimizer.variables])
        self._weights = pieces_of(model.weights)
        self.history: list[dict[str, Any]] = []
        if saved := checkpoint.stream("network"):
            self.history = saved[0]["history"]
            fill(self._state, saved[1])
            progress.say(f"Resuming after epoch {len(self.history)}.")
        self.best = snapshot(self._weights, saved[1] if saved else self._weights)
        self.bar = progress.bar("Training", total=(epochs - len(self.history)) * steps)

    @property
    def is_over(self) -> bool:
        """Whether validation has stopped improving."""
        return len(self.history) - best_epoch(self.history) >= self._patience

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._since = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        if not math.isfinite(logs["loss"]):
            raise FloatingPointError(
                f"The loss became {logs['loss']} at step {batch + 1} of epoch "
                f"{len(self.history) + 1}. {_NAN_ADVICE}"
            )
        if self.bar.n == 0:
            self.bar.unpause()  # Tracing the step says nothing of the time that is left.
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        loss, ndcg = float(logs["loss"]), logs.get("val_ndcg")
        # The last step's loss was taken before its update.
        if not all(np.isfinite(weight).all() for weight in self._weights):
            raise FloatingPointError(f"A weight became nan in epoch {epoch + 1}. {_NAN_ADVICE}")
        self.history.append({"epoch": epoch + 1, "loss": loss, "nDCG@5": ndcg and float(ndcg)})
        if best_epoch(self.history) == len(self.history):
            self.best = snapshot(self._weights, self._weights)
        self._checkpoint.write("network", {"history": self.history}, [*self._state, *self.best])
        measured = "" if ndcg is None else f", validation nDCG@5 {100 * ndcg:.1f}"
        self._progress.say(
            f"Epoch {epoch + 1} of {self._epochs}: loss {loss:.3f}{measured} "
            f"({duration(time.monotonic() - self._since)})"
        )
        self.model.stop_training = self.is_over


@contextlib.contextmanager
def _precision(mixed: bool) -> Iterator[None]:
    """Builds layers in mixed precision. bfloat16 has float32's range, so no loss is scaled."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed else before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
