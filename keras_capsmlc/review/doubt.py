"""How much a model doubts its own answer for a text."""

import numpy as np

from keras_capsmlc.evaluation import Ranking


def answer_doubt(ranking: Ranking) -> np.ndarray:
    """Returns `[texts]`: 1 less the F1 that the calibrated probabilities expect of each answer.

    The expected F1 is taken as `2 sum(chosen p) / (number chosen + sum(all p))`. With one label
    for each text, the doubt is thus the chance that it is wrong. For an empty answer it is the
    chance that the text has any label.

    >>> answer_doubt(Ranking.from_dense([[1.0, 0.0], [0.6, 0.4]])).round(2).tolist()
    [0.0, 0.4]
    """
    chances = np.where(ranking.labels >= 0, ranking.scores, 0).astype(float).clip(0, 1)
    chosen = ranking.selected.sum(axis=1)
    right = (chances * ranking.selected).sum(axis=1)
    f1 = 2 * right / np.maximum(chosen + chances.sum(axis=1), 1)
    return 1 - np.where(chosen > 0, f1, np.prod(1 - chances, axis=1))
