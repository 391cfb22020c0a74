import numpy as np
import scipy.sparse
from scipy.special import expit

from keras_capsmlc.layers.true_labels import showing_labels
from keras_capsmlc.models.baseline_layers import GatedMix
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.models.reggnn import CooccurrencePenalty, RegGNN

LABELS = np.array([[1, 1, 0, 0], [1, 1, 1, 0], [1, 0, 0, 0], [0, 0, 1, 0]], "float32")


def test_the_gate_mixes_element_by_element():
    first, second = np.random.default_rng(0).normal(size=(2, 3, 4))
    layer = GatedMix()
    mixed = layer(first, second)
    kernel, bias = layer.get_weights()
    gate = expit(first @ kernel[:4] + second @ kernel[4:] + bias)
    np.testing.assert_allclose(mixed, first + gate * (second - first), atol=1e-6)


def test_training_adds_the_penalty_from_the_tasks_labels():
    task = Task(scipy.sparse.csr_array(LABELS), [0] * 4, 10, 5, 0)
    model = RegGNN.for_task(task, embedding_dim=4, filters=2, units=2, hidden_dim=3, strength=0.5)
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(random.normal(size=weight.shape))
    token_ids = np.array([[1, 2], [3, 0], [4, 5], [0, 0]])

    with showing_labels(LABELS):
        scores = model(token_ids).numpy().astype(float)

    expected = sum(
        LABELS[LABELS[:, i] == 1, j].mean() * (scores[text, i] - scores[text, j]) ** 2
        for text, i in zip(*np.nonzero(LABELS), strict=True)
        for j in range(4)
    )
    np.testing.assert_allclose(model.losses, [0.5 * expected / 4], rtol=1e-5)
    model(token_ids)
    assert not model.losses


def test_only_the_likeliest_partners_are_kept():
    penalty = CooccurrencePenalty(4, partners=1)
    penalty.adapt(LABELS)
    assert penalty.partner_ids.numpy()[:3, 0].tolist() == [1, 0, 0]
    np.testing.assert_allclose(penalty.shares.numpy()[:, 0], [2 / 3, 1, 1 / 2, 0])


def test_an_empty_batch_costs_nothing():
    penalty = CooccurrencePenalty(4)
    with showing_labels(LABELS[:0]):
        penalty(LABELS[:0])
    assert float(penalty.losses[0]) == 0
