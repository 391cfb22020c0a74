import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit, softmax

from keras_capsmlc.layers.true_labels import showing_labels
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.models.sgm import SGM, ReverseTokens
from keras_capsmlc.models.sgm_decoder import LabelSequence

END = NUM_LABELS = 4
STATES = np.random.default_rng(0).normal(size=(2, 3, 5))
TOKEN_IDS = np.array([[1, 2, 3], [4, 5, 0]])
TEXTS = [STATES[0], STATES[1, :2]]


def decoder(**options):
    layer = LabelSequence(NUM_LABELS, 3, **options)
    layer.build(STATES.shape)
    random = np.random.default_rng(1)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(size=weight.shape))
    return layer


def next_symbol(cell, states, sequence):
    """Returns the distribution that follows `sequence`, in float64, for one text."""
    symbols, to_key, to_query, to_score, gate, gate_bias, *rest = cell.get_weights()
    kernel, recurrent, bias, summary, summary_bias, out, out_bias = rest
    hidden = carry = np.zeros(3)
    context, belief = states.mean(axis=0), np.eye(END + 1)[END]
    for step, last in enumerate([END, *sequence]):
        sharp = belief ** (1 / cell.temperature)
        mean = sharp / sharp.sum() @ symbols
        share = expit(np.r_[symbols[last], mean] @ gate + gate_bias)
        embedding = (1 - share) * symbols[last] + share * mean
        i, f, c, o = np.split(np.r_[embedding, context] @ kernel + hidden @ recurrent + bias, 4)
        carry = expit(f) * carry + expit(i) * np.tanh(c)
        hidden = expit(o) * np.tanh(carry)
        context = softmax(np.tanh(states @ to_key + hidden @ to_query) @ to_score[:, 0]) @ states
        logits = np.tanh(np.r_[hidden, context] @ summary + summary_bias) @ out + out_bias
        logits[list(sequence[:step])] = -np.inf
        belief = softmax(logits)
    return belief


def every_sequence(cell, states, max_labels, sequence=(), probability=1.0):
    if len(sequence) == max_labels:
        yield sequence, probability
        return
    belief = probability * next_symbol(cell, states, sequence)
    yield sequence, belief[END]
    for label in set(range(NUM_LABELS)) - set(sequence):
        yield from every_sequence(cell, states, max_labels, (*sequence, label), belief[label])


@pytest.mark.parametrize(("max_labels", "temperature"), [(2, 1), (4, 1), (3, 0.1)])
def test_a_wide_beam_gives_the_marginals_of_exhaustive_search(max_labels, temperature):
    layer = decoder(beams=24, max_labels=max_labels, temperature=temperature)
    assert layer.cell.temperature == temperature
    for states, found in zip(TEXTS, layer(STATES, TOKEN_IDS), strict=True):
        expected = np.zeros(NUM_LABELS)
        for sequence, probability in every_sequence(layer.cell, states, max_labels):
            expected[list(sequence)] += probability
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_one_beam_follows_the_likeliest_label_and_ranks_the_others_too():
    layer = decoder(beams=1, max_labels=2)
    first = next_symbol(layer.cell, TEXTS[0], ())
    best = first[:END].argmax()
    second = (1 - first[END]) * next_symbol(layer.cell, TEXTS[0], (best,))
    found = layer(STATES, TOKEN_IDS).numpy()[0]
    np.testing.assert_allclose(found, 1 - (1 - first[:END]) * (1 - second[:END]), atol=1e-5)
    assert len(set(found)) == NUM_LABELS


def test_a_decoder_that_favours_one_label_cannot_repeat_it():
    layer = decoder(beams=2, max_labels=2)
    layer.cell.logits.bias.assign([0.0, 90.0, 0.0, 60.0, 30.0])
    np.testing.assert_allclose(layer(STATES, TOKEN_IDS), [[0, 1, 0, 1]] * 2, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "sequences"),
    [
        ([[1, 1, 1, 0], [0, 0, 0, 0]], [(2, 0, 1, END), (END,)]),
        ([[1, 1, 1, 1], [0, 1, 0, 1]], [(2, 3, 0), (3, 1, END)]),
    ],
)
def test_training_teaches_the_labels_from_frequent_to_rare(labels, sequences):
    layer = decoder(max_labels=3)
    layer.adapt(np.array([[1, 1, 1, 1], [0, 0, 1, 1], [0, 0, 1, 0]]))
    with showing_labels(np.array(labels)):
        layer(STATES, TOKEN_IDS)
    expected = -sum(
        np.log(next_symbol(layer.cell, states, sequence[:step])[symbol])
        for states, sequence in zip(TEXTS, sequences, strict=True)
        for step, symbol in enumerate(sequence)
    )
    np.testing.assert_allclose(layer.losses, [expected / 2], rtol=1e-5)


def test_an_empty_batch_costs_nothing():
    layer = decoder()
    with showing_labels(np.zeros((0, NUM_LABELS))):
        layer(STATES[:0], TOKEN_IDS[:0])
    assert float(layer.losses[0]) == 0


def test_each_text_is_reversed_within_its_own_length():
    expected = [STATES[0, ::-1], STATES[1, [1, 0, 2]]]
    np.testing.assert_allclose(ReverseTokens()(STATES, TOKEN_IDS), expected, atol=1e-6)


def test_the_order_follows_the_task():
    task = Task(scipy.sparse.csr_array(np.array([[0, 1], [1, 1]])), [0, 0], 10, 5, 0)
    model = SGM.for_task(task, embedding_dim=2, encoder_units=2, units=2)
    assert model.get_layer("decoder").priority.numpy().tolist() == [1, 2]


def test_before_training_the_commoner_labels_are_the_likelier():
    labels = scipy.sparse.csr_array(np.arange(1000)[:, None] < [10, 1000, 1, 100], dtype="float32")
    model = SGM.for_task(Task(labels, [0] * 4, 9, 4, seed=0))
    assert np.argsort(model(np.array([[3, 5]]))[0]).tolist() == [2, 0, 3, 1]
