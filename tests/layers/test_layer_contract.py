"""What every public layer promises: masking, a config that rebuilds it, and a training step.

It imports no backend, since `test_backends.py` runs it on JAX too.
"""

import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy as as_array
from numpy.testing import assert_allclose

from keras_capsmlc import layers


def started(layer):
    layer.start_from(np.eye(3, 4))
    return layer


MASKED = {
    "primary": lambda: layers.PrimaryCaps(2, 4, 3, pool=True),
    "class": lambda: layers.ClassCaps(3, 4),
    "local": lambda: layers.LocalCaps(4, (2, 3)),
    "depthwise": lambda: layers.LocalCaps(4, (3,), depthwise=True),
    "global": lambda: layers.GlobalCaps(4),
    "strided": lambda: layers.GlobalCaps(4, stride=2, joined=True),
    "compression": lambda: layers.Compression(2, 6),
    "factored": lambda: layers.HyperbolicCaps(3),
    "matrix": lambda: layers.HyperbolicCaps(3, votes="matrix"),
    "label": lambda: started(layers.LabelCaps(3, sharpness=2.0, scale=1.0, bias=0.0)),
    "adaptive": lambda: layers.AdaptiveRouting(5, 2, loss_weight=0.0),
    "adaptive_deep": lambda: layers.AdaptiveRouting(5, 2, loss_weight=0.0, hidden_dim=6, lead=2),
}
# These read labels' capsules or ids, which have no padding to mask.
LAYERS = MASKED | {
    "readout": lambda: layers.LabelReadout(6),
    "length": layers.CapsuleLength,
    "fixed": lambda: layers.FixedLength(4),
    "scores": lambda: layers.CandidateScores(join=True),
}


def model_around(layer):
    """Returns a model from six token ids, through `layer`, to one number."""
    ids = keras.Input((6,), dtype="int32")
    start = keras.initializers.RandomNormal(stddev=0.2)
    table = keras.layers.Embedding(9, 4, embeddings_initializer=start)
    if isinstance(layer, layers.FixedLength):
        outputs = table(layer(ids))
    elif isinstance(layer, layers.CandidateScores):
        candidates, logits = layers.AdaptiveRouting(5, 2, loss_weight=0.0)(table(ids))
        outputs = layer(logits, candidates, keras.layers.Dense(2)(logits))
    else:
        outputs = layer(table(ids))
    outputs = outputs[1] if isinstance(layer, layers.AdaptiveRouting) else outputs
    return keras.Model(ids, keras.layers.Dense(1)(keras.layers.Flatten()(outputs)))


def test_every_public_layer_is_tried():
    tried = {type(make()).__name__ for make in LAYERS.values()}
    tried |= {"MentionCaps", "TextPreprocessor"}  # They read no tokens, and have their own tests.
    assert tried == {name for name in layers.__all__ if name[0].isupper()}


@pytest.mark.parametrize("name", MASKED)
def test_padding_changes_nothing_and_an_empty_text_has_a_finite_gradient(name):
    vectors, mask = keras.Input((6, 4)), keras.Input((6,), dtype="bool")
    outputs = MASKED[name]()(vectors, mask=mask)
    outputs = outputs[1] if name.startswith("adaptive") else outputs
    kept = {"local": 6, "depthwise": 3, "global": 6, "strided": 2}.get(name)
    model = keras.Model([vectors, mask], outputs[:, :kept])

    inputs = np.random.default_rng(0).normal(0, 0.2, (2, 6, 4)).astype("float32")
    present = np.array([[True] * 3 + [False] * 3, [False] * 6])
    expected, before = as_array(model([inputs, present])), model.get_weights()
    inputs[0, 3:], inputs[1] = 0.4, -0.3
    assert_allclose(as_array(model([inputs, present])), expected, atol=1e-6)
    model.compile("sgd", "mse", run_eagerly=keras.backend.backend() == "tensorflow")
    model.train_on_batch([inputs, present], expected + 1)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert not all(map(np.array_equal, before, model.get_weights()))


@pytest.mark.parametrize("name", LAYERS)
def test_a_training_step_moves_every_weight_and_the_model_is_saved(name, tmp_path):
    keras.utils.set_random_seed(0)
    model, ids = model_around(LAYERS[name]()), np.random.default_rng(0).integers(9, size=(4, 6))
    model.compile(keras.optimizers.SGD(0.01), "mse", run_eagerly=True)
    before = [weight.numpy() for weight in model.trainable_weights]
    loss = model.train_on_batch(ids, np.ones((4, 1)))
    assert not any(map(np.array_equal, before, map(as_array, model.trainable_weights)))
    assert np.mean((as_array(model(ids)) - 1) ** 2) < loss

    model.save(tmp_path / "model.keras")
    twin = keras.saving.load_model(tmp_path / "model.keras", compile=False)
    assert_allclose(as_array(twin(ids)), as_array(model(ids)), atol=1e-6)
