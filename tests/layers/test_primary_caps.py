import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.primary_caps import PrimaryCaps


def primary_capsules(words, layer):
    """One text's capsules in float64, from `words` that hold None for padding."""
    kernel, bias = (weight.astype("float64") for weight in layer.get_weights())
    margin = [None] * (layer.window - 1) * layer.pool
    words = margin + words + margin
    features = []
    for start in range(len(words) - layer.window + 1):
        window = words[start : start + layer.window]
        terms = [word @ kernel[k] for k, word in enumerate(window) if word is not None]
        features.append(np.maximum(sum(terms) + bias, 0) if terms else 0 * bias)
    capsules = np.reshape(np.max(features, 0) if layer.pool else features, (-1, layer.capsule_dim))
    length = np.linalg.norm(capsules, axis=1, keepdims=True)
    return capsules * length / (1 + length**2)


# Windows of 16 and more are convolved in the frequency domain, at odd and even lengths.
@pytest.mark.parametrize(("window", "length"), [(1, 5), (3, 8), (16, 24), (17, 25), (16, 16)])
@pytest.mark.parametrize("pool", [False, True])
def test_matches_a_plain_convolution(window, length, pool):
    rng = np.random.default_rng(0)
    words = rng.normal(size=(3, length, 5)).astype("float32")
    sizes = [length, 2, 0]
    layer = PrimaryCaps(3, 4, window, pool)
    layer.build(words.shape)
    layer.set_weights([rng.normal(0, 0.3, weight.shape) for weight in layer.weights])
    capsules = layer(words, mask=tf.sequence_mask(sizes, length))
    assert capsules.shape == layer.compute_output_shape(words.shape)
    for text, size in enumerate(sizes):
        expected = primary_capsules([*words[text, :size], *[None] * (length - size)], layer)
        np.testing.assert_allclose(capsules[text], expected, atol=1e-5)


def test_masks_the_windows_that_hold_no_token():
    mask = PrimaryCaps(2, 4, window=2).compute_mask(None, tf.sequence_mask([2], 5))
    assert mask.numpy().tolist() == [[True] * 4 + [False] * 4]


def test_a_wide_window_takes_an_empty_batch():
    layer = PrimaryCaps(2, 4, window=16)
    layer.build((None, 20, 3))

    @tf.function(input_signature=[tf.TensorSpec((None, 20, 3))], autograph=False)
    def gradient(words):
        return tf.gradients(layer(words), layer.conv.kernel.value)[0]

    assert not np.any(gradient(tf.zeros((0, 20, 3))))


def test_refuses_a_window_longer_than_the_text():
    with pytest.raises(InputError, match="Received: window=50"):
        PrimaryCaps(window=50)(keras.Input((20, 4)))
