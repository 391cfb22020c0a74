"""What every public layer promises: masking, a config that rebuilds it, and gradients."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_capsmlc import layers

LAYERS = {
    "primary": lambda: layers.PrimaryCaps(2, 4, 3, pool=True),
    "class": lambda: layers.ClassCaps(3, 4),
    "local": lambda: layers.LocalCaps(4, (2, 3)),
    "depthwise": lambda: layers.LocalCaps(4, (3,), depthwise=True),
    "global": lambda: layers.GlobalCaps(4),
    "strided": lambda: layers.GlobalCaps(4, stride=2, joined=True),
    "compression": lambda: layers.Compression(2, 6),
    "factored": lambda: layers.HyperbolicCaps(3),
    "matrix": lambda: layers.HyperbolicCaps(3, votes="matrix"),
    "adaptive": lambda: layers.AdaptiveRouting(5, 2),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    def run(layer, inputs):
        outputs = layer(inputs, mask=tf.constant([[True] * 3 + [False] * 3, [False] * 6]))
        outputs = outputs[1] if name == "adaptive" else outputs
        kept = {"local": 6, "depthwise": 3, "global": 6, "strided": 2}.get(name)
        return outputs[:, :kept]

    inputs = np.random.default_rng(0).normal(0, 0.2, (2, 6, 4)).astype("float32")
    layer = LAYERS[name]()
    with tf.GradientTape() as tape:
        outputs = run(layer, inputs)
    gradients = [tf.convert_to_tensor(g) for g in tape.gradient(outputs, layer.trainable_weights)]
    assert all(np.isfinite(g).all() and np.any(g) for g in gradients)

    twin = keras.layers.deserialize(keras.layers.serialize(layer))
    twin.set_weights(layer.get_weights())
    inputs[0, 3:], inputs[1] = 0.4, -0.3
    assert_allclose(run(twin, inputs), outputs, atol=1e-6)
