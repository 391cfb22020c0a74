"""Micro precision, recall and F1 on parts of the data, as Aly et al. report them."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from keras_capsmlc.evaluation.counts import Matches, MicroScores
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.hierarchy import Hierarchy


def micro_scores(ranking: Ranking, truth: Truth) -> MicroScores:
    """Pools the labels of all the texts.

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        Their precision, recall and F1.
    """
    return Matches.by_text(truth.chosen(ranking), truth.matrix).micro()


def by_level(ranking: Ranking, truth: Truth, hierarchy: Hierarchy) -> dict[int, MicroScores]:
    """Scores each level of a hierarchy.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        hierarchy: The label graph.

    Returns:
        The scores by level. Level 1 holds the labels that have no parent.
    """
    levels = np.array([hierarchy.depth(name) + 1 for name in truth.names])
    counts = Matches.by_label(truth.chosen(ranking), truth.matrix)
    return {level: counts.micro(levels == level) for level in np.unique(levels).tolist()}


def by_label_count(ranking: Ranking, truth: Truth) -> dict[int, MicroScores]:
    """Groups the texts by their number of true labels.

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        The scores by that number.
    """
    counts = Matches.by_text(truth.chosen(ranking), truth.matrix)
    return {size: counts.micro(counts.true == size) for size in np.unique(counts.true).tolist()}


def by_combination(
    ranking: Ranking, truth: Truth, train_label_lists: Iterable[Iterable[str]]
) -> dict[str, MicroScores]:
    """Groups the texts by whether a training text had exactly their set of labels.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        train_label_lists: Each training text's labels.

    Returns:
        The scores under `"seen"` and `"unseen"`.
    """
    trained = {frozenset(labels) for labels in train_label_lists}
    names = [truth.names[column] for column in truth.matrix.indices.tolist()]
    bounds = zip(truth.matrix.indptr[:-1], truth.matrix.indptr[1:], strict=True)
    seen = np.array([frozenset(names[start:end]) in trained for start, end in bounds], bool)
    counts = Matches.by_text(truth.chosen(ranking), truth.matrix)
    return {"seen": counts.micro(seen), "unseen": counts.micro(~seen)}


def hierarchical_scores(ranking: Ranking, truth: Truth, hierarchy: Hierarchy) -> MicroScores:
    """Scores after every ancestor is added to both the chosen labels and the true ones.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        hierarchy: The label graph.

    Returns:
        Precision, recall and F1, in which a wrong sibling earns the credit of its parents.
    """
    ancestors = ancestor_matrix(truth.names, hierarchy)
    closure = ancestors + sparse.eye_array(*ancestors.shape, dtype=bool, format="csr")
    return Matches.by_text(truth.chosen(ranking) @ closure, truth.matrix @ closure).micro()


def ancestor_matrix(names: Sequence[str], hierarchy: Hierarchy) -> sparse.csr_array:
    """bool `[len(names), m]`: whether the column's label is an ancestor of the row's.

    The columns are `names`, followed by any ancestors that `names` lacks.
    """
    columns = {name: column for column, name in enumerate(names)}
    indices: list[int] = []
    ends = [0]
    for name in names:
        indices += sorted(columns.setdefault(a, len(columns)) for a in hierarchy.ancestors(name))
        ends.append(len(indices))
    return sparse.csr_array(
        (np.ones(len(indices), bool), indices, ends), shape=(len(names), len(columns))
    )
