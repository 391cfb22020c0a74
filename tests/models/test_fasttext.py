import itertools

import numpy as np
import pytest
from scipy.special import expit

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.fasttext import FastText, HashedBigrams


def bucket(first, second, buckets):
    return 1 + (2_654_435_761 * first + second) % buckets


def test_scores_come_from_the_mean_of_words_and_bigrams():
    model = FastText(3, 10, embedding_dim=4, buckets=17)
    random = np.random.default_rng(0)
    model.set_weights([random.normal(size=weight.shape) for weight in model.weights])
    words, bigrams = (model.get_layer(name).get_weights()[0] for name in ("embedding", "bigrams"))
    kernel, bias = model.layers[-1].get_weights()

    scores = model(np.array([[4, 0, 9, 2], [5, 0, 0, 0], [0, 0, 0, 0]])).numpy()

    for text, found in zip([[4, 9, 2], [5], []], scores, strict=True):
        pairs = [bucket(*pair, 17) for pair in itertools.pairwise(text)]
        mean = np.vstack([words[text], bigrams[pairs]]).mean(axis=0) if text else np.zeros(4)
        np.testing.assert_allclose(found, expit(mean @ kernel + bias), atol=1e-6)


def test_the_hash_does_not_overflow():
    largest = 2**31 - 1
    hashed = HashedBigrams(1_000_003)(np.array([[largest, largest]], "int32"))
    assert hashed.numpy().tolist() == [[bucket(largest, largest, 1_000_003), 0]]


def test_a_huge_bigram_table_is_refused():
    with pytest.raises(InputError, match="Lower `buckets`"):
        FastText(3, 10, buckets=10**12)
