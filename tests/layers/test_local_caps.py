import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_capsmlc import layers
from tests import oracle


@pytest.mark.parametrize("size", [1, 2, 3, 4, 9])
def test_depthwise_capsules_match_a_float64_sum_with_no_roll_which_onnx_lacks(size):
    layer = layers.LocalCaps(4, (size,), depthwise=True)
    words = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")
    layer.build(words.shape)
    scaled = words.astype("float64") / 2  # By the root of the four channels.
    padded = np.pad(scaled, [(0, 0), ((size - 1) // 2, size // 2), (0, 0)])
    sums = scaled + sum(padded[:, k : k + 3] * row for k, row in enumerate(layer.get_weights()[0]))
    assert_allclose(layer(words), np.apply_along_axis(oracle.exp0, -1, sums), atol=1e-5)
    traced = tf.function(layer.call, autograph=False)
    graph = traced.get_concrete_function(tf.TensorSpec([None, None, 4])).graph
    assert "Roll" not in {op.type for op in graph.get_operations()}
