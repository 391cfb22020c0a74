"""Trains the capsules on a frozen encoder's states, computed once and cached on disk."""

from typing import Any

import numpy as np

from keras_capsmlc.text.encoder import Encoder
from keras_capsmlc.training.progress import Progress
from keras_capsmlc.training.split import Split
from keras_capsmlc.training.spool import Rows, Spool

_BATCH_TOKENS = 1_500


def cache_states(encoder: Encoder, split: Split, progress: Progress) -> None:
    """Gives the split a table of states, and makes its tokens the rows of that table."""
    assert split.tokens is not None
    tokens, states = split.tokens, Spool(np.float16)
    width = encoder.transformer.sizes["width"]
    order = np.argsort(tokens.lengths, kind="stable")
    ends = np.cumsum(tokens.lengths[order])
    states.append(np.zeros(width))  # Padding's.
    for rows in progress.track(
        np.split(order, np.flatnonzero(np.diff(ends // _BATCH_TOKENS)) + 1), "Encoder"
    ):
        ids = tokens.padded(rows)
        states.append(encoder.states(ids)[ids > 0])

    firsts = np.empty_like(ends)
    firsts[order] = ends - tokens.lengths[order] + 1
    places = Rows(np.int32)
    shifts = np.repeat(firsts - tokens.starts[:-1], tokens.lengths)
    places.append(np.arange(len(tokens.values)) + shifts, tokens.lengths)
    split.tokens, split.states = places.finish(), states.finish().reshape(-1, width)


def with_encoder(head: Any, encoder: Encoder) -> Any:
    """Returns the network that reads token ids, given the one that was trained on their states."""
    network = type(head).from_config({**head.get_config(), "cached_states": False})
    for layer in network.layers:
        if layer.weights:
            twin = encoder.transformer if layer.name == "encoder" else head.get_layer(layer.name)
            layer.set_weights(twin.get_weights())
    return network
