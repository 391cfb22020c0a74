"""Which texts each fit learns from, and which judge it. Near copies stay on one side."""

import dataclasses
import warnings
import zlib

import numpy as np
import scipy.sparse

from keras_capsmlc.sources.job import Split
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.near_copies import copy_groups
from keras_capsmlc.training.reading import Labelled

_SHARE, _MOST_SET_ASIDE = 10, 5_000


@dataclasses.dataclass(frozen=True)
class Round:
    """One fit of every source.

    Attributes:
        training: What it learns from.
        held: The texts that judge it. None in a last round that has learned from them all.
        rows: The places of those among the training texts and then the validation texts.
        title: For its progress and its checkpoints. The last round has none.
        taught: `training` and then unlabelled texts with guessed labels, for a source that can
            take so many.
    """

    training: Split
    held: Split | None = None
    rows: np.ndarray | None = None
    title: str = ""
    taught: Split | None = None


def set_aside(texts: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    """Returns the training texts, and about a tenth, at most 5,000, for validation.

    The choice is by a hash of the text, so a sorted file is sampled evenly. Each label keeps a
    training text, and a text with no words always trains.
    """
    draws = _draws(texts.texts, seed)
    is_held = (draws % _SHARE == 0) & (texts.texts.words.lengths > 0)
    if np.count_nonzero(is_held) > _MOST_SET_ASIDE:
        is_held &= draws < np.sort(draws[is_held])[_MOST_SET_ASIDE]
    by_label = texts.given.tocsc()
    unseen = np.flatnonzero((~is_held @ by_label == 0) & (np.diff(by_label.indptr) > 0))
    is_held &= ~np.isin(draws, draws[by_label.indices[by_label.indptr[unseen]]])
    return texts.take(np.flatnonzero(~is_held)), texts.take(np.flatnonzero(is_held))


def rounds_of(
    training: Split, validation: Split | None, folds: int, refit: bool, seed: int, by_name: bool
) -> list[Round]:
    """Returns a round for each fold, and a last one that learns from every training text.

    With `refit`, the validation texts judge a trial, and the last round learns from them too.
    A model that finds labels `by_name` can be judged even if no two texts share one.
    """
    rounds = fold_rounds(training, folds, seed, by_name) if folds else []
    if validation is not None and validation.labels.nnz:
        last = Round(training, validation, len(training) + np.arange(len(validation)))
        if refit:
            return [
                *rounds,
                dataclasses.replace(last, title="Trial"),
                Round(training.joined(validation)),
            ]
        return [*rounds, last]
    if rounds:
        return [*rounds, Round(training)]
    cause = (
        "No label has two different texts" if folds else "No validation text has a training label"
    )
    warnings.warn(
        f"{cause}, so the training texts stand in for held-out ones, and the model is not "
        "measured: add more texts.",
        stacklevel=2,
    )
    return [Round(training, training, np.arange(len(training)))]


def fold_rounds(split: Split, folds: int, seed: int, by_name: bool = False) -> list[Round]:
    """Stratified group k-fold: near copies are a group, and its rarest label is its stratum.

    The order of the file plays no part. With nothing to hold out, there are no rounds.
    """
    _, group = np.unique(_draws(split.texts, seed), return_inverse=True)
    members = scipy.sparse.csr_array((np.ones(len(split)), (group, np.arange(len(split)))))
    labels = members @ split.labels > 0
    commonness = np.argsort(np.argsort(-split.counts, kind="stable")) + 1
    rarest = (labels * commonness).tocsr().max(axis=1).toarray().reshape(-1)
    fold_of = (np.argsort(np.argsort(-rarest, kind="stable")) % folds)[group]
    if len(used := np.unique(fold_of)) < 2 or (labels.sum(axis=0).max() < 2 and not by_name):
        return []
    rounds = []
    for place, fold in enumerate(used, 1):
        rest, rows = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        rounds.append(Round(split.take(rest), split.take(rows), rows, f"Fold {place}"))
    return rounds


def _draws(texts: Texts, seed: int) -> np.ndarray:
    """Returns a hash for each text: the least among its near copies."""
    own = np.array(
        [zlib.crc32(texts.keys[texts.words[row]].data, seed) for row in range(len(texts))]
    )
    group, least = copy_groups(texts), np.full(len(texts), 2**32)
    np.minimum.at(least, group, own)
    return least[group]
