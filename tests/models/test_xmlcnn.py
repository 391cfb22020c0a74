import numpy as np
import pytest
from scipy.special import expit

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.xmlcnn import XMLCNN


def convolve(vectors, kernel, bias):
    width = len(kernel)
    padded = np.pad(vectors, [((width - 1) // 2, width // 2), (0, 0)])
    sums = [np.tensordot(padded[t : t + width], kernel) for t in range(len(vectors))]
    return np.maximum(np.reshape(sums, (-1, len(bias))) + bias, 0)


def test_scores_match_one_text_at_a_time_in_float64():
    model = XMLCNN(3, 10, embedding_dim=4, filters=2, widths=(2, 3), chunks=3, bottleneck=5)
    random = np.random.default_rng(0)
    weights = [random.normal(scale=0.5, size=weight.shape) for weight in model.weights]
    model.set_weights(weights)
    table, narrow, narrow_bias, wide, wide_bias, hidden, hidden_bias, out, out_bias = weights
    texts_and_chunks = [
        ([1, 2, 3, 4, 5, 6, 7], [[0, 1, 2], [3, 4], [5, 6]]),
        ([8, 9], [[0], [1], []]),
        ([], [[], [], []]),
    ]

    scores = model(np.array([text + [0] * (9 - len(text)) for text, _ in texts_and_chunks]))

    for (text, chunks), found in zip(texts_and_chunks, scores.numpy(), strict=True):
        features = np.hstack(
            [convolve(table[text], narrow, narrow_bias), convolve(table[text], wide, wide_bias)]
        )
        pooled = np.concatenate([features[chunk].max(axis=0, initial=0) for chunk in chunks])
        expected = expit(np.maximum(pooled @ hidden + hidden_bias, 0) @ out + out_bias)
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("widths", [3, [], [2, 0], "24"])
def test_bad_widths_are_refused(widths):
    with pytest.raises(InputError, match="Received: widths="):
        XMLCNN(3, 10, widths=widths)
