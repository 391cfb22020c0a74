"""Which texts each fit learns from, and which judge it."""

import dataclasses
import warnings
import zlib

import numpy as np

from keras_capsmlc.sources.job import Split


@dataclasses.dataclass(frozen=True)
class Round:
    """One fit of every source.

    Attributes:
        training: What it learns from.
        held: The texts that judge it. None in the last round of cross-validation.
        rows: The places of those among all the texts that judge any round.
        title: For its progress and its checkpoints.
        taught: `training` and then unlabelled texts with guessed labels, for a source that can
            take so many.
    """

    training: Split
    held: Split | None = None
    rows: np.ndarray | None = None
    title: str = ""
    taught: Split | None = None


def held_out(training: Split, validation: Split) -> list[Round]:
    """Returns the one round of a corpus that has validation texts."""
    return [Round(training, validation, np.arange(len(validation)))]


def refitted(training: Split, validation: Split) -> list[Round]:
    """Returns a round that the validation texts judge, and a last one that learns from them too."""
    if validation.texts is training.texts:
        return held_out(training, validation)
    trial = Round(training, validation, np.arange(len(validation)), "Trial")
    return [trial, Round(training.joined(validation))]


def cross_validation(split: Split, folds: int, seed: int) -> list[Round]:
    """Returns a round for each fold, and a last one that learns from every text."""
    fold_of = _folds(split, folds, seed)
    if len(used := np.unique(fold_of)) < 2 or split.counts.max() < 2:
        warnings.warn(
            "No label has two different texts, so the training texts judge the model. The "
            "probabilities and the figures will be too high: add more texts.",
            stacklevel=2,
        )
        return held_out(split, split)
    rounds = []
    for place, fold in enumerate(used, 1):
        rest, rows = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        rounds.append(Round(split.take(rest), split.take(rows), rows, f"Fold {place}"))
    return [*rounds, Round(split)]


def _folds(split: Split, folds: int, seed: int) -> np.ndarray:
    """Deals the texts out in the order of their rarest label, which spreads each label evenly.

    Copies of a text stay together, and the order of the file plays no part.
    """
    draws = np.array([zlib.crc32(split.texts.strings[row].data, seed) for row in range(len(split))])
    _, firsts, copy_of = np.unique(draws, return_index=True, return_inverse=True)
    commonness = np.argsort(np.argsort(-split.counts, kind="stable")) + 1
    rarest = (split.labels[firsts] * commonness).tocsr().max(axis=1).toarray().reshape(-1)
    return (np.argsort(np.argsort(-rarest, kind="stable")) % folds)[copy_of]
