import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import CapsNet, HyperCaps, InputError
from keras_capsmlc.metrics import PrecisionAtK
from keras_capsmlc.models.shortlist_caps import ShortlistCaps

TINY = {"embedding_dim": 8, "capsule_dim": 8, "dropout": 0.0}
PAPER = {**TINY, "form": "paper", "compressed": 2, "max_length": 4, "windows": (2,), "routings": 2}


def marked_texts(count, num_labels):
    """Token `j + 1` stands somewhere in each text of label `j`."""
    random = np.random.default_rng(0)
    labels = random.integers(num_labels, size=count)
    tokens = random.integers(num_labels + 1, 30, (count, 4))
    tokens[np.arange(count), random.integers(3, size=count)] = labels + 1
    tokens[::2, -1] = 0
    return tokens, np.eye(num_labels, dtype="float32")[labels]


def test_defaults_learn_by_a_plain_fit_on_uneven_replicas_and_reload_elsewhere(
    two_replicas, tmp_path, python
):
    tokens, labels = marked_texts(257, 4)
    expected = []
    for model_class in (HyperCaps, CapsNet):
        keras.utils.set_random_seed(0)
        with two_replicas.scope():
            model = model_class(num_labels=4, vocabulary_size=30)
            model.compile("adam", "binary_crossentropy", metrics=[PrecisionAtK(1)])
        history = model.fit(tokens, labels, epochs=8, verbose=0).history
        assert np.isfinite(history["loss"]).all()
        assert model.evaluate(tokens[:3], labels[:3], verbose=0)[1] == 1
        assert history["precision_at_1"][-1] > 0.9
        model.save(tmp_path / f"{model_class.__name__}.keras")
        expected.append(model(tokens[:2]))

    script = f"""
import keras_capsmlc, keras, numpy as np
for name in ("HyperCaps", "CapsNet"):
    model = keras.saving.load_model({str(tmp_path)!r} + f"/{{name}}.keras")
    print(*np.ravel(model(np.array({tokens[:2].tolist()}))))
"""
    assert_allclose(np.float32(python("-c", script).split()), np.ravel(expected), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {**TINY, "max_candidates": 3, "global_caps": False},
        {**PAPER, "max_candidates": 3, "global_caps": False},
        {**PAPER, "hyperbolic": False, "global_caps": False},
    ],
    ids=["fast candidates", "paper candidates", "paper Euclidean"],
)
def test_variants_learn(options):
    keras.utils.set_random_seed(0)
    tokens, labels = marked_texts(256, 8)
    model = HyperCaps(8, 30, **options)
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy")
    model.fit(tokens, labels, epochs=25, verbose=0)
    assert (np.argmax(model(tokens), 1) == labels.argmax(1)).mean() > 0.9


def test_a_model_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match=r"GB.*`max_candidates`"):
        HyperCaps(500_000, 100, form="paper")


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
