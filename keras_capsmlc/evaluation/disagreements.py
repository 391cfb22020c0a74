"""Where the model and the given labels differ: confusions, and labels that look mistaken."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from keras_capsmlc.evaluation.breakdowns import ancestor_matrix
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.hierarchy import Hierarchy

_CONFIDENT = 0.7
_USUALLY_FOUND = 0.5
_DOUBTED = 0.15
_MOST_FOR_ONE_LABEL = 2


@dataclass(frozen=True)
class Confusion:
    """In `count` texts, the label numbered `missed` was left out and `chosen` wrongly given."""

    missed: int
    chosen: int
    count: int


@dataclass(frozen=True)
class Suspect:
    """A label of one text. Its `score` is `None` when it is below all that the ranking keeps."""

    row: int
    label: int
    score: float | None


def confusions(
    ranking: Ranking, truth: Truth, hierarchy: Hierarchy | None = None, limit: int = 12
) -> list[Confusion]:
    """The commonest pairs of a missed label and a wrongly chosen one in the same text."""
    missed, wrong = _errors(ranking, truth, hierarchy)
    pairs = (missed.T.astype(np.int32) @ wrong.astype(np.int32)).tocoo()
    order = np.lexsort((pairs.col, pairs.row, -pairs.data))[:limit]
    return [Confusion(int(pairs.row[i]), int(pairs.col[i]), int(pairs.data[i])) for i in order]


def likely_missing(
    ranking: Ranking, truth: Truth, hierarchy: Hierarchy | None = None, limit: int = 8
) -> list[Suspect]:
    """Labels that a text lacks although the model is confident of them, surest first."""
    rows, labels = _errors(ranking, truth, hierarchy)[1].nonzero()
    scores = _scores_at(ranking, truth, rows, labels)
    order = np.argsort(-scores, kind="stable")
    return _varied(rows, labels, scores, order[scores[order] >= _CONFIDENT], limit)


def likely_wrong(
    ranking: Ranking, truth: Truth, hierarchy: Hierarchy | None = None, limit: int = 8
) -> list[Suspect]:
    """Given labels that score very low here, although the model usually finds them.

    A label that the model has not learned scores low everywhere, which says nothing of the text.
    """
    hits = truth.hits(ranking)
    sums = np.bincount(ranking.labels[hits], ranking.scores[hits], minlength=len(truth.names))
    rows, labels = _errors(ranking, truth, hierarchy)[0].nonzero()
    scores = _scores_at(ranking, truth, rows, labels)
    here = np.nan_to_num(scores)
    elsewhere = (sums[labels] - here) / np.maximum(truth.support[labels] - 1, 1)
    order = np.argsort(here - elsewhere, kind="stable")
    doubted = (elsewhere >= _USUALLY_FOUND) & (here <= _DOUBTED)
    return _varied(rows, labels, scores, order[doubted[order]], limit)


def _errors(
    ranking: Ranking, truth: Truth, hierarchy: Hierarchy | None
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Missed labels and wrongly chosen ones. An error on a child stands for its ancestors too."""
    chosen = truth.chosen(ranking)
    missed, wrong = truth.matrix > chosen, chosen > truth.matrix
    if hierarchy is None:
        return missed, wrong
    ancestors = ancestor_matrix(truth.names, hierarchy)[:, : len(truth.names)]
    return missed > missed @ ancestors, wrong > wrong @ ancestors


def _scores_at(ranking: Ranking, truth: Truth, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The scores of some true or chosen labels, with NaN for those that are not ranked."""
    ranked_rows, places = np.nonzero(truth.hits(ranking) | ranking.selected)
    if not ranked_rows.size:
        return np.full(len(rows), np.nan)
    keys = ranked_rows * len(truth.names) + ranking.labels[ranked_rows, places]
    wanted = rows.astype(np.int64) * len(truth.names) + labels
    order = np.argsort(keys)
    nearest = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
    scores = ranking.scores[ranked_rows[nearest], places[nearest]]
    return np.where(keys[nearest] == wanted, scores, np.nan)


def _varied(
    rows: np.ndarray, labels: np.ndarray, scores: np.ndarray, order: np.ndarray, limit: int
) -> list[Suspect]:
    """The first entries in `order`, passing over repeats so that one fault cannot fill the list."""
    suspects: dict[int, Suspect] = {}
    listed: Counter[int] = Counter()
    for index in order:
        if len(suspects) == limit:
            break
        row, label, score = int(rows[index]), int(labels[index]), float(scores[index])
        if row not in suspects and listed[label] < _MOST_FOR_ONE_LABEL:
            suspects[row] = Suspect(row, label, None if np.isnan(score) else score)
            listed[label] += 1
    return list(suspects.values())
