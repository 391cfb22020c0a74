import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import ndcg_score, precision_score

from keras_capsmlc.metrics import NDCGAtK, PrecisionAtK

RNG = np.random.default_rng(0)
TRUTH = (RNG.random((33, 7)) < 0.25).astype("int32")
TRUTH[3], TRUTH[4] = 0, 1
SCORES = RNG.random((33, 7)).astype("float32")
WEIGHTS = RNG.random(33)
LABELLED = TRUTH.any(axis=1)


def sklearn_figure(metric, weights=None):
    truth, scores = TRUTH[LABELLED], SCORES[LABELLED]
    weights = None if weights is None else weights[LABELLED]
    if isinstance(metric, NDCGAtK):
        return ndcg_score(truth, scores, k=metric.k, sample_weight=weights)
    chosen = (-scores).argsort().argsort() < metric.k
    precision = precision_score(truth, chosen, average="samples", sample_weight=weights)
    return precision * chosen[0].sum() / metric.k


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("k", [1, 3, 10])
@pytest.mark.parametrize("kind", [PrecisionAtK, NDCGAtK])
def test_uneven_batches_match_scikit_learn(kind, k, weights):
    metric = keras.metrics.deserialize(keras.metrics.serialize(kind(k)))
    for rows in (slice(0, 1), slice(1, 1), slice(1, 33)):
        metric.update_state(TRUTH[rows], SCORES[rows], None if weights is None else weights[rows])
    assert metric.k == k
    assert float(metric.result()) == pytest.approx(sklearn_figure(metric, weights), rel=1e-5)


def test_uneven_replicas_match_scikit_learn():
    strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))
    with strategy.scope():
        metrics = [PrecisionAtK(2), NDCGAtK(3)]
    # The last batch holds one text, which leaves a replica with none.
    batches = tf.data.Dataset.from_tensor_slices((TRUTH, SCORES)).batch(16)
    for metric in metrics:
        for batch in strategy.experimental_distribute_dataset(batches):
            strategy.run(metric.update_state, batch)
        assert float(metric.result()) == pytest.approx(sklearn_figure(metric), rel=1e-5)


@pytest.mark.parametrize("kind", [PrecisionAtK, NDCGAtK])
def test_no_labelled_text_gives_zero(kind):
    assert float(kind(3)(np.zeros((2, 4)), np.ones((2, 4)))) == 0


def test_one_label_in_all():
    assert float(NDCGAtK(5)(np.ones((2, 1)), np.zeros((2, 1)))) == 1


def test_early_stopping_knows_that_higher_is_better():
    model = keras.Sequential([keras.Input((7,)), keras.layers.Identity()])
    model.compile(loss="mse", metrics=[PrecisionAtK(1)])
    figures = model.evaluate(SCORES, TRUTH, verbose=0, return_dict=True)
    assert figures["precision_at_1"] == pytest.approx(sklearn_figure(PrecisionAtK(1)))
    stopping = keras.callbacks.EarlyStopping("val_precision_at_1")
    stopping.set_model(model)
    stopping.on_epoch_end(0, {"val_precision_at_1": 0.5})
    assert stopping.monitor_op(1, 0)


@pytest.mark.parametrize("k", [0, 1.5])
def test_refuses_a_bad_k(k):
    with pytest.raises(ValueError, match=f"Received: k={k}"):
        PrecisionAtK(k)
