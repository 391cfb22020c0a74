"""How much to doubt a text's labels, given the answer of a model that did not learn from it."""

import numpy as np

from keras_capsmlc.evaluation.ranking import PADDING, Ranking
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.hierarchy import Hierarchy

WORTH_A_LOOK = 0.25
"""The least doubt at which other labels are suggested."""

# Each kind of mistake's weight, set with mistakes planted in training splits.
_MISPLACED, _MISPLACED_POWER, _EXTRA, _MISSING, _UNLABELLED = 0.14, 2.5, 0.03, 0.02, 0.03
_NEVER = 1e-4


def doubts(ranking: Ranking, truth: Truth) -> np.ndarray:
    """Returns `[texts]` numbers from 0 to 1.

    A low probability alone proves little, since a rare label has one everywhere. What counts is
    whether a label is less likely for this text than for any text. The odds of four mistakes
    are added: the labels are another text's, one is extra, one is missing, or all are missing.
    """
    count, sizes = len(truth), truth.sizes
    rows, labels = np.repeat(np.arange(count), sizes), truth.matrix.indices
    rates = (truth.support / count)[labels]
    given, best_absent, none = _chances(ranking, truth, rates)
    # Half a text's worth on both sides, so that a label with one or two texts is not doubted.
    against = np.log((rates + 0.5 / count) / (given + 0.5 / count))
    mean = np.bincount(rows, against, count) / np.maximum(sizes, 1)
    misplaced = _MISPLACED * np.exp(_MISPLACED_POWER * mean)
    extra = np.zeros(count)
    np.maximum.at(extra, rows, _EXTRA * np.exp(against) * (1 - given) / max(sizes.mean(), 1))
    unlabelled = _UNLABELLED * _odds(1 - none) / max((sizes == 0).mean(), _NEVER)
    odds = np.where(sizes, misplaced + extra * (sizes > 1), unlabelled)
    odds += _MISSING * _odds(best_absent)
    return odds / (1 + odds)


def suggested_labels(
    ranking: Ranking, truth: Truth, doubt: np.ndarray, hierarchy: Hierarchy, single_label: bool
) -> dict[int, list[str]]:
    """Returns, by row, the labels that a doubted text should have in place of its own.

    A label goes, with those below it, if the model does not choose it and finds it less likely
    here than in any text. The model's choices come in if they are likelier than not, or if they
    fill a gap. With `single_label`, its choice takes the place of all.
    """
    rates, names, starts = truth.support / len(truth), truth.names, truth.matrix.indptr
    answers = {}
    for row in np.flatnonzero(doubt >= WORTH_A_LOOK).tolist():
        scores = dict(zip(ranking.labels[row].tolist(), ranking.scores[row].tolist(), strict=True))
        chosen = ranking.labels[row, ranking.selected[row]].tolist()
        given = truth.matrix.indices[starts[row] : starts[row + 1]].tolist()
        wrong = {names[n] for n in given if n not in chosen and scores.get(n, 0) < rates[n]}
        kept = [names[n] for n in given if wrong.isdisjoint(hierarchy.close([names[n]]))]
        new = [names[n] for n in chosen if scores[n] >= 0.5 or wrong or not kept]
        better = hierarchy.close(kept + new)
        if set(better) != {names[n] for n in given}:
            answers[row] = [names[n] for n in chosen] if single_label else better
    return answers


def _chances(ranking: Ranking, truth: Truth, rates: np.ndarray) -> tuple[np.ndarray, ...]:
    """The probability of each given label, of each text's best other label, and of no label."""
    hits, is_ranked, scores = truth.hits(ranking), ranking.labels != PADDING, ranking.scores
    best_absent = scores.max(axis=1, where=is_ranked & ~hits, initial=0).astype(float)
    none = np.prod(1 - scores, axis=1, where=is_ranked).astype(float)
    # A label that is not ranked lies below the last one that is.
    lowest = scores.min(axis=1, where=is_ranked, initial=1)
    given = np.minimum(np.repeat(lowest, truth.sizes), rates) / 2
    keys = np.repeat(np.arange(len(truth)), truth.sizes) * len(truth.names) + truth.matrix.indices
    found = np.nonzero(hits)[0] * len(truth.names) + ranking.labels[hits]
    given[np.searchsorted(keys, found)] = scores[hits]
    return given, best_absent, none


def _odds(chances: np.ndarray) -> np.ndarray:
    return chances / np.maximum(1 - chances, _NEVER)
