"""Checks a hierarchy against the labels that the texts were given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from keras_capsmlc.data.notices import listed
from keras_capsmlc.hierarchy import Hierarchy


def hierarchy_warning(hierarchy: Hierarchy, matrix: Any, names: Sequence[str]) -> str | None:
    """Says so if the labels suggest that a hierarchy is upside down, or is not theirs.

    Args:
        hierarchy: The hierarchy.
        matrix: `[texts, labels]`, sparse or dense, of the labels as they were given, without the
            ancestors that the hierarchy adds. Repeated rows make no difference.
        names: The label of each column.

    Returns:
        The warning, or `None` if there is no cause for one.

    Example:

    >>> wrong = Hierarchy([("Owls", "Birds"), ("Tits", "Birds")])
    >>> hierarchy_warning(wrong, [[1, 1, 0], [1, 0, 1]], ["Birds", "Owls", "Tits"])[:33]
    'The hierarchy may be upside down.'
    """
    columns = scipy.sparse.csc_array(matrix, copy=True)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    rows = np.split(columns.indices, columns.indptr[1:-1])
    texts = {name: found for name, found in zip(names, rows, strict=False) if len(found)}
    if hierarchy.edges and texts and texts.keys().isdisjoint(hierarchy.labels):
        return (
            f"The hierarchy has none of the texts' labels. It has {listed(hierarchy.labels, 3)}, "
            f"and they have {listed(texts, 3)}. Spell the labels alike in both."
        )
    votes = {edge: _vote(hierarchy, *edge, texts) for edge in hierarchy.edges}
    against = [edge for edge, vote in votes.items() if vote < 0]
    if len(against) < 2 or len(against) <= 2 * sum(vote > 0 for vote in votes.values()):
        return None
    parent, child = against[0]
    return (
        f"The hierarchy may be upside down. It puts {parent!r} above {child!r}, but the texts' "
        f"labels suggest the reverse, as for {len(against):,} of its {len(votes):,} edges. Head "
        "its columns 'parent' and 'child'."
    )


def _vote(hierarchy: Hierarchy, parent: str, child: str, texts: dict[str, np.ndarray]) -> int:
    """Returns 1 if the texts support an edge, -1 if they support its reverse, and otherwise 0."""
    above, below = texts.get(parent), texts.get(child)
    if above is not None and below is not None:
        # The narrower label has fewer texts, and nearly all of them have the broader one.
        fewer, more = sorted([above, below], key=len)
        shared = np.count_nonzero(more.take(np.searchsorted(more, fewer), mode="clip") == fewer)
        if shared >= 0.9 * len(fewer):
            return int(np.sign(len(above) - len(below)))
    # Texts may have only their narrowest labels. A tree then shows by branching downwards.
    upwards, downwards = len(hierarchy.parents(child)), len(hierarchy.children(parent))
    if upwards > 1 == downwards:
        return -int(above is not None)
    return int(below is not None and (above is None or downwards > 1 == upwards))
