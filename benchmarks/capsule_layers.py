"""Times three capsule layers beside plain forms that store every vote, at the papers' sizes.

    python benchmarks/capsule_layers.py
    KERAS_BACKEND=jax python benchmarks/capsule_layers.py

The time is that of a training step's forward and backward pass, with no update of the weights.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from absl import app, flags

from keras_capsmlc.tuning import tune_process

tune_process()  # Before Keras imports TensorFlow.

import keras  # noqa: E402
from keras import ops  # noqa: E402

from keras_capsmlc import layers, poincare  # noqa: E402
from keras_capsmlc.layers.spaces import squash  # noqa: E402
from keras_capsmlc.poincare import Tensor  # noqa: E402

BATCH = flags.DEFINE_integer("batch", 16, "Texts in a step.")
STEPS = flags.DEFINE_integer("steps", 5, "Timed steps, of which the median counts.")


class PlainClassCaps(layers.ClassCaps):
    def call(self, capsules: Tensor) -> Tensor:  # type: ignore[override]
        votes = ops.einsum("jedi,bid->bjie", self.kernel, capsules)
        logits = ops.zeros_like(votes[..., :1])
        for _ in range(self.routings):
            outputs = squash(self.gain * ops.sum(ops.softmax(logits, axis=1) * votes, axis=2))
            logits += ops.sum(votes * ops.expand_dims(outputs, 2), axis=-1, keepdims=True)
        return outputs


class PlainHyperbolicCaps(layers.HyperbolicCaps):
    def call(self, capsules: Tensor) -> Tensor:  # type: ignore[override]
        tangents = poincare.logmap0(capsules)
        votes = poincare.expmap0(ops.einsum("jied,bid->bjie", self.matrices, tangents))
        logits = ops.zeros_like(votes[..., 0])
        for _ in range(self.routings):
            couplings = ops.expand_dims(ops.softmax(logits, axis=1), -1)
            outputs = poincare.mobius_sum(poincare.mobius_scale(couplings, votes))
            distances = poincare.distance(ops.expand_dims(outputs, 2), votes)
            logits += ops.relu(poincare.MAX_DISTANCE - distances)
        return outputs


class PlainCompression(layers.Compression):
    def call(self, capsules: Tensor) -> Tensor:  # type: ignore[override]
        ratios = ops.expand_dims(self.ratios * (4 / self.max_inputs), -1)
        return poincare.mobius_sum(poincare.mobius_scale(ratios, ops.expand_dims(capsules, 1)))


# The layer, its plain form, their arguments, and a text's input capsules.
CASES: dict[str, tuple[type, type, tuple, tuple[int, int]]] = {
    "`ClassCaps`, 1,632 capsules to 141 labels": (
        layers.ClassCaps,
        PlainClassCaps,
        (141, 16, 3, 141),
        (1_632, 8),
    ),
    "`HyperbolicCaps`, 128 capsules to 103 labels": (
        layers.HyperbolicCaps,
        PlainHyperbolicCaps,
        (103, 3, "matrix"),
        (128, 32),
    ),
    "`Compression`, 1,500 capsules to 64": (
        layers.Compression,
        PlainCompression,
        (64, 1_500),
        (1_500, 32),
    ),
}


def training_pass(layer: keras.Layer) -> Callable[[Tensor], Any]:
    """Returns a compiled function from capsules to their gradient and that of the weights."""
    if keras.backend.backend() == "jax":
        import jax

        def loss(weights: list[Tensor], capsules: Tensor) -> Tensor:
            return ops.sum(ops.square(layer.stateless_call(weights, [], capsules)[0]))

        compiled = jax.jit(jax.grad(loss, argnums=(0, 1)))
        weights = [weight.value for weight in layer.weights]
        return lambda capsules: jax.block_until_ready(compiled(weights, capsules))

    import tensorflow as tf

    def gradients(capsules: Tensor) -> list[Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(capsules)
            total = ops.sum(ops.square(layer(capsules)))
        return tape.gradient(total, [capsules, *layer.weights])

    return tf.function(gradients, autograph=False)


def milliseconds(layer: keras.Layer, capsules: Tensor) -> tuple[float, float]:
    """Returns the time for a text, by the clock and in CPU time."""
    step, walls, cpus = training_pass(layer), [], []
    step(capsules)
    for _ in range(STEPS.value):
        wall, cpu = time.perf_counter(), time.process_time()
        step(capsules)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    scale = 1000 / BATCH.value
    return scale * statistics.median(walls), scale * statistics.median(cpus)


def main(_: list[str]) -> None:
    print("| Layer | ms a text | Plain | CPU ms a text | Plain | Largest difference |")
    print("|---|---:|---:|---:|---:|---:|")
    for name, (kind, plain_kind, arguments, shape) in CASES.items():
        values = np.random.default_rng(0).normal(0, 0.08, (BATCH.value, *shape))
        capsules = ops.convert_to_tensor(values, "float32")
        layer, plain = kind(*arguments), plain_kind(*arguments)
        layer.build(capsules.shape)
        plain.build(capsules.shape)
        plain.set_weights(layer.get_weights())
        difference = float(ops.max(ops.abs(layer(capsules[:1]) - plain(capsules[:1]))))
        wall, cpu = milliseconds(layer, capsules)
        plain_wall, plain_cpu = milliseconds(plain, capsules)
        times = f"{wall:.3g} | {plain_wall:.3g} | {cpu:.3g} | {plain_cpu:.3g}"
        print(f"| {name} | {times} | {difference:.0e} |", flush=True)


if __name__ == "__main__":
    app.run(main)
