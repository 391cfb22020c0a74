import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import HyperCaps, InputError
from keras_capsmlc.layers import showing_labels
from keras_capsmlc.metrics import PrecisionAtK
from keras_capsmlc.saving.format_3_capsules import ShortlistCaps

TINY = {"embedding_dim": 8, "capsule_dim": 8, "dropout": 0.0}
PAPER = {**TINY, "form": "paper", "compressed": 2, "max_length": 4, "windows": (2,), "routings": 2}
EUCLIDEAN_CANDIDATES = {"hyperbolic": False, "euclidean_candidates": True}


def marked_texts(count, num_labels):
    """Token `j + 1` stands somewhere in each text of label `j`."""
    random = np.random.default_rng(0)
    labels = random.integers(num_labels, size=count)
    tokens = random.integers(num_labels + 1, 30, (count, 4))
    tokens[np.arange(count), random.integers(3, size=count)] = labels + 1
    tokens[::2, -1] = 0
    return tokens, np.eye(num_labels, dtype="float32")[labels]


def test_defaults_learn_by_a_plain_fit_on_uneven_replicas(two_replicas, tmp_path):
    keras.utils.set_random_seed(0)
    tokens, labels = marked_texts(257, 4)
    with two_replicas.scope():
        model = HyperCaps(num_labels=4, vocabulary_size=30)
        model.compile("adam", "binary_crossentropy", metrics=[PrecisionAtK(1)])
    history = model.fit(tokens, labels, epochs=8, verbose=0).history
    assert np.isfinite(history["loss"]).all()
    assert history["precision_at_1"][-1] > 0.9
    model.save(tmp_path / "model.keras")
    scores = keras.saving.load_model(tmp_path / "model.keras")(tokens[:2])
    assert_allclose(scores, model(tokens[:2]), atol=1e-5)
    assert (np.argmax(scores, 1) == labels[:2].argmax(1)).all()


@pytest.mark.parametrize(
    "options",
    [
        {**TINY, "max_candidates": 3, "global_caps": False},
        {**PAPER, "max_candidates": 3, "global_caps": False},
        {**PAPER, "hyperbolic": False, "global_caps": False},
        {**PAPER, **EUCLIDEAN_CANDIDATES, "max_candidates": 3, "global_caps": False},
    ],
    ids=["fast candidates", "paper candidates", "paper Euclidean", "Euclidean candidates"],
)
def test_variants_learn(options):
    keras.utils.set_random_seed(0)
    tokens, labels = marked_texts(256, 8)
    model = HyperCaps(8, 30, **options)
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy")
    model.fit(tokens, labels, epochs=25, verbose=0)
    assert (np.argmax(model(tokens), 1) == labels.argmax(1)).mean() > 0.9


class Outer(keras.Model):
    """A user's own model, with HyperCaps inside it."""

    def __init__(self):
        super().__init__()
        self.inner = HyperCaps(8, 30, **PAPER, max_candidates=4, global_caps=False)

    def call(self, tokens, training=False):
        return self.inner(tokens, training=training)


class ShowingOuter(Outer):
    def train_step(self, data):
        with showing_labels(data[1]):
            return super().train_step(data)


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
def test_inside_another_model_the_router_says_what_it_needs_and_then_learns():
    def moves_the_router(model):
        kernel = model.inner.get_layer("adaptive").kernel
        before = kernel.numpy()
        model.compile("sgd", "binary_crossentropy", run_eagerly=True)
        model.fit(*marked_texts(8, 8), verbose=0)
        return not np.array_equal(kernel, before)

    with pytest.warns(UserWarning, match="without the true labels.*showing_labels"):
        moves_the_router(Outer())
    assert moves_the_router(ShowingOuter())


def test_a_model_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match=r"GB.*`compressed`"):
        HyperCaps(500_000, 100, form="paper", embedding_dim=2)


@pytest.mark.parametrize("num_labels", [20, 200])
def test_a_shortlists_word_evidence_sums_to_its_logit_whatever_the_padding(num_labels):
    model, random = ShortlistCaps(num_labels, 30, lead_gain=True, **TINY), np.random.default_rng(0)
    model.set_weights([random.normal(0, 0.5, weight.shape) for weight in model.weights])
    tokens = random.integers(1, 30, (1, 21))
    padded = np.pad(tokens, [(0, 0), (0, 30)])
    candidates, linear = random.permutation(num_labels)[None, :16], random.normal(size=(1, 16))
    logits = model([tokens, candidates, linear])
    assert_allclose(model([padded, candidates, linear]), logits, atol=1e-5)

    bias = sum(model.get_layer(name).bias.numpy() for name in ("adaptive", "readout"))
    evidence = model.evidence(padded, candidates).numpy()
    assert not evidence[..., 21:].any()
    assert_allclose(evidence.sum(-1) + bias[candidates], logits[..., 0], atol=1e-4)


@pytest.mark.parametrize("max_candidates", [3, 200])
def test_fast_couplings_are_the_softmax_of_each_labels_prior_over_the_capsules(max_candidates):
    model = HyperCaps(7, 20, embedding_dim=4, capsule_dim=4, max_candidates=max_candidates)
    token_ids, routing = np.array([[5, 9, 2, 0], [3, 4, 0, 0]]), model.get_layer("routing")
    routing.priors.assign(np.random.default_rng(0).normal(size=(7, 4)) * 5)
    capsules = keras.Model(model.input, model.get_layer("capsules").output)(token_ids).numpy()
    odds = np.exp(2 * capsules @ routing.priors.numpy().T) * np.c_[token_ids > 0, [1, 1]][..., None]
    routed = np.ones((2, 7))
    if max_candidates == 3:
        candidates = keras.Model(model.input, model.get_layer("adaptive").output[0])(token_ids)
        routed = np.eye(7)[candidates].sum(axis=1)
    expected = odds / odds.sum(axis=1, keepdims=True) * routed[:, None]
    np.testing.assert_allclose(model.couplings(token_ids), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "routed"), [({}, 3), (EUCLIDEAN_CANDIDATES, 3), ({"hyperbolic": False}, 7)]
)
def test_in_the_papers_form_each_capsule_shares_itself_among_the_candidates(options, routed):
    sizes = {"embedding_dim": 4, "capsule_dim": 4, "compressed": 6, "max_length": 4}
    model = HyperCaps(7, 20, "paper", max_candidates=3, **options, **sizes)
    (couplings,) = model.couplings(np.array([[5, 9, 2, 0]])).numpy()
    assert couplings.shape == (6, 7) and couplings.any(axis=0).sum() == routed
    np.testing.assert_allclose(couplings.sum(axis=1), 1, atol=1e-5)
