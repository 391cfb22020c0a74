import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_capsmlc.layers.bidirectional_gru import run_both_directions


@pytest.mark.filterwarnings("ignore:.*mask")
def test_states_and_gradients_are_those_of_the_keras_layer():
    random = np.random.default_rng(0)
    inputs = tf.constant(random.normal(size=(4, 5, 3)), "float32")
    mask = tf.constant([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 1, 0, 1, 0], [0] * 5]) > 0
    layer = keras.layers.Bidirectional(keras.layers.GRU(2, return_sequences=True))
    layer.build(inputs.shape)
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])

    def results(run):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            states = run()
            loss = tf.reduce_sum(tf.sin(3 * states))
        return [states, *tape.gradient(loss, [inputs, *layer.trainable_weights])]

    ours = results(lambda: run_both_directions(layer, inputs, mask))
    for found, expected in zip(ours, results(lambda: layer(inputs, mask=mask)), strict=True):
        assert_allclose(found, expected, atol=1e-5)
