"""The layers and the zoo's networks train from token ids on JAX, and import no TensorFlow there."""

from pathlib import Path

SCRIPT = """
import doctest, sys
sys.modules["tensorflow"] = None  # Importing it is now an error.
import keras, numpy as np
from keras_capsmlc import CapsNet, HyperCaps, layers
from keras_capsmlc.models.registry import find_recipe

ids = np.arange(1, 9)[:, None].repeat(4, 1) * [1, 1, 1, 0]
label_ids = np.arange(8)[:, None] % 4
small = {"embedding_dim": 8, "capsule_dim": 8, "max_candidates": 3, "dropout": 0.1}
paper = {"compressed": 4, "windows": [1], "max_length": 4, "routings": 2}
networks = [HyperCaps(4, 9, form, **small, **paper) for form in ("fast", "wide", "paper")]
for name in ("capsnet", "cnn", "lstm", "fasttext", "xmlcnn", "nlpcap", "reggnn", "sgm"):
    networks.append(find_recipe(name, "default").model(4, 9, embedding_dim=8))
networks.append(type(networks[-3])(4, 9, embedding_dim=8, negatives=1))  # NLPCap, sampling.
for network in networks:
    network.compile(keras.optimizers.Adam(0.01), "binary_crossentropy")
    losses = network.fit(ids, label_ids, epochs=12, verbose=0).history["loss"]
    scores = network.predict(ids, verbose=0)
    assert losses[-1] < losses[0] and scores.shape == (8, 4) and np.isfinite(scores).all(), network
    print(network.name)
"""


def test_each_network_trains_on_jax(python):
    assert len(python("-c", SCRIPT, KERAS_BACKEND="jax").split()) == 12


def test_the_layers_keep_their_contract_on_jax(python):
    contract = Path(__file__).parents[1] / "layers" / "test_layer_contract.py"
    found = python("-m", "pytest", "-q", "--noconftest", contract, KERAS_BACKEND="jax")
    assert "passed" in found and "skipped" not in found
