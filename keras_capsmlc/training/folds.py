"""Splits the texts into folds, with near copies on one side, and fits each source in each."""

import time
import warnings
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from keras_capsmlc.sources.source import Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.progress import Progress, duration
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.near_copies import copy_groups

_SHARE, _MOST_SET_ASIDE = 10, 5_000
_SILENT_SECONDS, _QUIET = 5, Progress(False)


class Fits(NamedTuple):
    """The sources that were fitted in every fold.

    Attributes:
        folds: The folds. The last one's sources are the model's.
        sources: Each fold's, by name.
        history: The epochs of a source that has them.
        stopped: Why training ended before its time, if it did.
        enlarged: In self-training, each fold's training texts with the pseudo-labelled ones.
    """

    folds: list[Fold]
    sources: list[dict[str, Source]]
    history: list[dict[str, Any]]
    stopped: BaseException | None
    enlarged: list[Split] | None


def fit_sources(
    kinds: Mapping[str, type[Source]],
    training: Split,
    folds: list[Fold],
    setup: Setup,
    enlarged: list[Split] | None,
) -> Fits:
    """Fits one source after another, so that a run which is stopped has whole ones."""
    sources: list[dict[str, Source]] = [{} for _ in folds]
    history: list[dict[str, Any]] = []
    stopped, since = None, time.monotonic()
    for name, kind in kinds.items():
        own, fits = [], []
        for place, (split, held, checkpoint, progress) in enumerate(folds):
            if enlarged and len(enlarged[place]) <= kind.most_pseudo_labelled(setup.options):
                split = enlarged[place]
            is_shown = kind.is_slow or place == len(folds) - 1
            own.append(Fold(split, held, checkpoint.within(name), progress if is_shown else _QUIET))
        for fit in kind.fit(training, own, setup):
            fits.append(fit)
            if stopped := fit.stopped:
                break
            if (taken := time.monotonic() - since) > _SILENT_SECONDS and not kind.is_slow:
                done, since = f"{len(fits)} of {len(folds)}", time.monotonic()
                folds[-1].progress.say(f"`{name}`: {done} fits done ({duration(taken)}).")
        if stopped and not sources[-1]:
            # With no earlier source to fall back on, the first fold's fit is the model.
            return Fits(folds[:1], [{name: fits[0].source}], [*fits[0].history], stopped, enlarged)
        # After folds, the blend expects a source that was trained as far as theirs.
        if not stopped or len(folds) == 1:
            history += fits[0].history
            for by_name, fit in zip(sources, fits, strict=True):
                by_name[name] = fit.source
        if stopped:
            break
    return Fits(folds, sources, history, stopped, enlarged)


def set_aside(texts: Split, seed: int) -> tuple[Split, Split]:
    """Returns the training texts, and about a tenth, at most 5,000, for validation.

    The choice is by a hash of the text, so a sorted file is sampled evenly. Each label keeps a
    training text, and a text with no words always trains.
    """
    draws = _draws(texts.texts, seed)
    is_held = (draws % _SHARE == 0) & (texts.texts.words.lengths > 0)
    if np.count_nonzero(is_held) > _MOST_SET_ASIDE:
        is_held &= draws < np.sort(draws[is_held])[_MOST_SET_ASIDE]
    by_label = texts.labels.tocsc()
    unseen = np.flatnonzero((~is_held @ by_label == 0) & (np.diff(by_label.indptr) > 0))
    is_held &= ~np.isin(draws, draws[by_label.indices[by_label.indptr[unseen]]])
    return texts.take(np.flatnonzero(~is_held)), texts.take(np.flatnonzero(is_held))


def folds_of(whole: Fold, count: int, refit: bool, seed: int, is_zero_shot: bool) -> list[Fold]:
    """Returns `count` folds of the `whole` run's texts, and a last one that learns from them all.

    With `refit`, the validation texts are held out of a trial, and the last learns from them too.
    A model that `is_zero_shot` for some labels can be measured even if no two texts share one.
    """
    training, held, checkpoint, progress = whole

    def fold(title: str, *splits: Split) -> Fold:
        own = checkpoint.within(title.lower().replace(" ", ""))
        return Fold(splits[0], splits[1], own, progress.within(title))

    parts = group_k_fold(training, count, seed, is_zero_shot) if count else []
    folds = [fold(f"Fold {number}", *splits) for number, splits in enumerate(parts, 1)]
    if held is not None and held.labels.nnz:
        if not refit:
            return [*folds, whole]
        both = training.joined(held.texts, held.labels, held.all_weights())
        return [*folds, fold("Trial", training, held), Fold(both, None, checkpoint, progress)]
    if folds:
        return [*folds, whole._replace(validation=None)]
    cause = "No label has two different texts" if count else "No validation text has a known label"
    warnings.warn(
        f"{cause}, so the model is calibrated on its own training texts, and is not measured. "
        "Add more texts.",
        stacklevel=2,
    )
    return [whole._replace(validation=training)]


def group_k_fold(split: Split, count: int, seed: int, is_zero_shot: bool) -> list[list[Split]]:
    """Stratified group k-fold: near copies are a group, and its rarest label is its stratum.

    Returns each fold's training and held-out texts, or no folds if nothing can be held out. The
    order of the file plays no part.
    """
    _, group = np.unique(_draws(split.texts, seed), return_inverse=True)
    members = scipy.sparse.csr_array((np.ones(len(split)), (group, np.arange(len(split)))))
    labels = members @ split.labels > 0
    commonness = np.argsort(np.argsort(-split.counts, kind="stable")) + 1
    rarest = (labels * commonness).tocsr().max(axis=1).toarray().reshape(-1)
    fold_of = (np.argsort(np.argsort(-rarest, kind="stable")) % count)[group]
    if len(used := np.unique(fold_of)) < 2 or (labels.sum(axis=0).max() < 2 and not is_zero_shot):
        return []
    return [[split.take(np.flatnonzero(x)) for x in (fold_of != n, fold_of == n)] for n in used]


def _draws(texts: Texts, seed: int) -> np.ndarray:
    """Returns a hash for each text: the least among its near copies."""
    own = [zlib.crc32(texts.keys[texts.words[row]].data, seed) for row in range(len(texts))]
    group, least = copy_groups(texts), np.full(len(texts), 2**32)
    np.minimum.at(least, group, own)
    return least[group]
