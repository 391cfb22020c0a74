"""What an encoder makes of the labels' own words."""

from collections.abc import Sequence

import numpy as np

from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.encoders.encoder import Encoder
from keras_capsmlc.text.states import States, unit
from keras_capsmlc.text.texts import Texts

_MOST_DESCRIBED = 300


def encoded(phrases: Sequence[str], encoder: Encoder) -> States:
    """Returns the states of short texts."""
    return States.of(Texts.read([phrases]).pieces(encoder), encoder, Progress(False))


def label_meanings(labels: Labels, encoder: Encoder) -> np.ndarray:
    """Returns `[labels, width]` unit vectors: the mean of a label's name and of all its words."""
    phrases = [phrase for label in labels for phrase in (label.names[0], _in_full(label))]
    distinct, places = np.unique(np.array(phrases, object), return_inverse=True)
    pooled = encoded(distinct.tolist(), encoder).pooled()[places]
    return unit(pooled[::2] + pooled[1::2])


def centred(vectors: np.ndarray) -> np.ndarray:
    """Returns unit vectors without what they all share. A few say little about what that is."""
    return unit(vectors - vectors.sum(axis=0) / (len(vectors) + 1))


def _in_full(label: Label) -> str:
    names = ", ".join(label.names)
    return f"{names}: {label.description[:_MOST_DESCRIBED]}" if label.description else names
