"""The classifier on scikit-learn's own terms, for its scorers and its cross-validation."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from keras_capsmlc.classifier import TextClassifier
from keras_capsmlc.data.columns.cells import FASTTEXT_PREFIX, split_path
from keras_capsmlc.errors import InputError


class SklearnClassifier(ClassifierMixin, BaseEstimator):
    """A `TextClassifier` whose targets and answers are arrays, as scikit-learn's tools expect.

    With one class for each text, `predict` returns one, of the type that `y` had, and each row of
    `predict_proba` sums to 1. With a 0/1 matrix, such as `MultiLabelBinarizer` makes, both return
    matrices with the same columns. `score` is accuracy, as for any scikit-learn classifier.

    Args:
        classifier: The settings to train with. It is cloned, and a search reaches its arguments
            as `classifier__epochs` and so on. The default is a quiet `TextClassifier`.

    Attributes:
        classes_: The sorted classes or, for a matrix, the numbers of its columns.
        classifier_: The fitted `TextClassifier`. Its labels are the classes as strings, or the
            column names of a data frame.

    Example:

    >>> from sklearn.base import is_classifier
    >>> is_classifier(SklearnClassifier(TextClassifier(architecture="svm")))
    True
    """

    def __init__(self, classifier: TextClassifier | None = None) -> None:
        self.classifier = classifier

    def set_params(self, **params: Any) -> Self:
        """Changes the constructor's arguments, as any estimator's does.

        Args:
            **params: `classifier__epochs` and the like also reach the default classifier.

        Returns:
            This estimator.
        """
        if params.get("classifier", self.classifier) is None and any("__" in x for x in params):
            params["classifier"] = TextClassifier(verbose=False)
        return super().set_params(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a clone of `classifier`.

        Args:
            X: Strings.
            y: A class for each, or a 0/1 matrix, dense or sparse.
            sample_weight: How many texts each counts as.

        Returns:
            This estimator.
        """
        self._is_matrix = _is_matrix(y)
        if self._is_matrix:
            self.classes_ = np.arange(np.shape(y)[1])
            rows = sparse.lil_array(y if sparse.issparse(y) else np.asarray(y, bool)).rows
            self._names = _as_names(getattr(y, "columns", self.classes_))
        else:
            self.classes_, places = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            rows = places[:, np.newaxis]
            self._names = _as_names(self.classes_)
        given = TextClassifier(verbose=False) if self.classifier is None else self.classifier
        self.classifier_ = clone(given).set_params(single_label=not self._is_matrix)
        labels = [[self._names[place] for place in row] for row in rows]
        self.classifier_.fit(X, labels, sample_weight=sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Classifies texts.

        Args:
            X: Strings.

        Returns:
            Each text's class, or a 0/1 matrix if it was fitted on one.
        """
        check_is_fitted(self)
        if not self._is_matrix:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        ranking = self.classifier_.rank(X)
        return self._spread(ranking.labels, ranking.selected.astype(int))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Scores every class.

        Args:
            X: Strings.

        Returns:
            `[texts, classes]` probabilities. A column that no text had in training is 0.
        """
        check_is_fitted(self)
        ranking = self.classifier_.rank(X)
        table = self._spread(ranking.labels, ranking.scores.astype(float))
        if self._is_matrix:
            return table
        # A parent scores at least as its children do, so its own class gets what they leave.
        columns, below = {name: x for x, name in enumerate(self._names)}, np.zeros_like(table)
        for name, column in columns.items():
            ancestors = self.classifier_.model_.labels.hierarchy.ancestors(name)
            above = [columns[x] for x in ancestors if x in columns]
            below[:, above] = np.maximum(below[:, above], table[:, [column]])
        table = np.maximum(table - below, 0) + np.finfo(float).tiny
        return table / table.sum(axis=1, keepdims=True)

    def _spread(self, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Puts ranked values in the columns of `classes_`. Padding and other labels land last."""
        columns = {name: column for column, name in enumerate(self._names)}
        places = np.array([*(columns.get(name, -1) for name in self.classifier_.classes_), -1])
        table = np.zeros((len(labels), len(columns) + 1), values.dtype)
        np.put_along_axis(table, places[labels], values, axis=1)
        return table[:, :-1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.classifier_tags.multi_label = True
        return tags


def _is_matrix(y: Any) -> bool:
    try:
        kind = type_of_target(y)
    except (TypeError, ValueError):
        kind = "lists, or values of mixed types"
    if kind not in ("binary", "multiclass", "multilabel-indicator"):
        raise InputError(
            "Expected a class for each text, or a 0/1 matrix. Give lists of labels to "
            f"`TextClassifier`, or to `MultiLabelBinarizer` first. Received: y of {kind}"
        )
    return kind == "multilabel-indicator"


def _as_names(classes: Any) -> list[str]:
    """Returns the classes as strings or, if the reader of labels would alter one, as numbers."""
    names = [str(each) for each in classes]
    is_plain = all(split_path(name.removeprefix(FASTTEXT_PREFIX)) == (name,) for name in names)
    is_plain &= len(set(names)) == len(names)
    return names if is_plain else [str(place) for place in range(len(names))]
