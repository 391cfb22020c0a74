"""Starts a new model from a trained one, matching words by their keys and labels by name."""

from typing import Any

import numpy as np
import scipy.sparse

from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.linear.sparse_blocks import Block
from keras_capsmlc.models.shortlist_caps import ShortlistCaps
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.vocabulary import Vocabulary

# The layers of `ShortlistCaps` whose weights, but for one, have a row for each label.
_LABEL_LAYERS = ("adaptive", "routing", "readout", "voters")


def reused_features(source: TrainedModel | None, classes: list[str]) -> TfIdf | None:
    """Returns the source's features, if it has linear weights for any of these labels."""
    if source is None or set(classes).isdisjoint(source.classes):
        return None
    ranker = source.pipeline.ranker
    return source.pipeline.features if isinstance(ranker, LabelTree) and not ranker.root else None


def linear_start(source: TrainedModel, features: TfIdf, classes: list[str]) -> Block | None:
    """Returns the source's linear weights for the labels that it shares, if it has any."""
    ranker: Any = source.pipeline.ranker
    if (old_features := reused_features(source, classes)) is None:
        return None
    new, old = _shared_labels(source, classes)
    block = ranker.leaves.unpack_first()
    kept = block.weights.tocsc()[:, old].tocoo()
    rows = np.searchsorted(features.keys.numpy(), old_features.keys.numpy()[kept.row])
    shape = (features.size, len(classes))
    bias = np.zeros(len(classes), np.float32)
    bias[new] = block.bias[old]
    return Block(scipy.sparse.coo_array((kept.data, (rows, new[kept.col])), shape=shape), bias)


def copy_network(source: TrainedModel, network: Any, tokenizer: Any, classes: list[str]) -> None:
    """Copies the word table and, of the default model, its other layers and shared labels."""
    old_network = source.pipeline.network
    new, old = _shared_labels(source, classes)
    if isinstance(tokenizer, Vocabulary):
        _copy_words(source, network.get_layer("embedding"), tokenizer)
    for layer in network.layers if isinstance(network, ShortlistCaps) else ():
        twins = [twin for twin in old_network.layers if twin.name == layer.name != "embedding"]
        for weight, old_weight in zip(
            layer.weights, twins[0].weights if twins else (), strict=False
        ):
            value, old_value = weight.numpy(), old_weight.numpy()
            if layer.name.endswith(_LABEL_LAYERS) and weight.name != "shared_prior":
                value[new] = old_value[old]
            elif value.shape == old_value.shape:
                value = old_value
            weight.assign(value)


def _copy_words(source: TrainedModel, table: Any, tokenizer: Any) -> None:
    old_keys = source.pipeline.tokenizer.keys.numpy()[:-1]
    old_ids = np.arange(1, len(old_keys) + 1)
    value = table.embeddings.numpy()
    value[tokenizer.ids_of(old_keys)] = source.pipeline.network.get_layer("embedding")(old_ids)
    table.embeddings.assign(value)


def _shared_labels(source: TrainedModel, classes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    return np.intersect1d(classes, source.classes, return_indices=True)[1:]
