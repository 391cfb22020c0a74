import keras
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_capsmlc.layers import MentionCaps

MENTIONS = np.random.default_rng(0).normal(size=(2, 6, 5)).astype("float32")
OWNERS = np.array([[0, 1, 0, 0, -1, 1], [2, 2, 0, -1, -1, -1]], "int32")


def test_it_routes_each_labels_own_mentions_as_a_float64_loop_does():
    layer = MentionCaps(3, 2, routings=2)
    found, couplings = layer(MENTIONS, OWNERS), layer.route(MENTIONS, OWNERS)[1]
    first, first_bias, second, second_bias = (w.astype(float) for w in layer.get_weights())
    for row, label in np.ndindex(2, 6):
        own = OWNERS[row] == label
        if not own.any():
            assert not np.any(found[row, label])
            continue
        cast = np.maximum(MENTIONS[row, own] @ first + first_bias, 0) @ second + second_bias
        logits, votes = cast.reshape(-1, 3, 3)[..., :1], np.tanh(cast.reshape(-1, 3, 3)[..., 1:])
        for _ in range(2):
            pose = (softmax(logits, axis=0) * votes).sum(axis=0)
            logits = logits + (votes * pose).sum(axis=-1, keepdims=True)
        pose = (softmax(logits, axis=0) * votes).sum(axis=0)
        assert_allclose(
            found[row, label], np.hstack([np.log1p(np.exp(logits).sum(0)), pose]), atol=1e-5
        )
        assert_allclose(np.array(couplings)[row, own], softmax(logits[..., 0], axis=0), atol=1e-5)


def test_a_functional_model_of_it_trains_and_is_saved(tmp_path):
    inputs = keras.Input((None, 5)), keras.Input((None,), dtype="int32")
    model = keras.Model(inputs, MentionCaps(2, 2)(*inputs))
    model.compile(keras.optimizers.Adam(0.05), "mse", jit_compile=False)
    losses = model.fit((MENTIONS, OWNERS), np.zeros((2, 6, 2, 3)), epochs=8, verbose=0).history[
        "loss"
    ]
    assert losses[-1] < losses[0] / 2
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded((MENTIONS, OWNERS)), model((MENTIONS, OWNERS)))
