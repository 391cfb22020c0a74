"""What an encoder makes of the labels' own words."""

import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.states import PieceEncoder, States, unit
from keras_capsmlc.text.texts import Texts

_MOST_NAMES, _MOST_DESCRIBED, _MOST_KEPT = 4, 300, 4

# A run asks for the same labels several times.
_LATEST = weakref.WeakKeyDictionary[PieceEncoder, dict[tuple[str, ...], States]]()


def encoded(phrases: Sequence[str], encoder: PieceEncoder) -> States:
    """Returns the states of short texts."""
    known, key = _LATEST.setdefault(encoder, {}), tuple(phrases)
    if key not in known:
        if len(known) == _MOST_KEPT:
            del known[next(iter(known))]
        known[key] = States.of(Texts.read([phrases]).pieces(encoder), encoder, Progress(False))
    return known[key]


def label_meanings(labels: Labels, encoder: PieceEncoder) -> np.ndarray:
    """Returns `[labels, width]` unit vectors: the mean of a label's name and of all its words."""
    longer = {label.code: text for label in labels if (text := _in_full(label)) != label.names[0]}
    meanings = encoded([label.names[0] for label in labels], encoder).pooled()
    if longer:
        in_full = encoded([*longer.values()], encoder).pooled()
        meanings[[code in longer for code in labels.codes]] += in_full
    return unit(meanings)


def name_states(labels: Labels, encoder: PieceEncoder) -> States:
    """Returns the states of each label's first few names, one label after another."""
    return encoded([name for label in labels for name in label.names[:_MOST_NAMES]], encoder)


def name_slots(labels: Labels) -> np.ndarray:
    """Returns each label's rows in `name_states`."""
    return slots_of([len(label.names[:_MOST_NAMES]) for label in labels])


def centred(vectors: np.ndarray) -> np.ndarray:
    """Returns unit vectors without what they all share. A few say little about what that is."""
    return unit(vectors - vectors.sum(axis=0) / (len(vectors) + 1))


def _in_full(label: Label) -> str:
    names = ", ".join(label.names)
    return f"{names}: {label.description[:_MOST_DESCRIBED]}" if label.description else names


def slots_of(counts: ArrayLike) -> np.ndarray:
    """Numbers the items of each row in turn. A short row repeats its last, which no maximum sees.

    Example:

    >>> slots_of([1, 3, 2]).tolist()
    [[0, 0, 0], [1, 2, 3], [4, 5, 5]]
    """
    sizes = np.asarray(counts, np.int32)[:, np.newaxis]
    return np.cumsum(sizes, axis=0) - sizes + np.minimum(np.arange(sizes.max()), sizes - 1)
