"""Checks a hierarchy against the labels that the texts were given."""

from collections.abc import Sequence
from typing import Any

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
    by_label = scipy.sparse.lil_array(scipy.sparse.csr_array(matrix).T != 0).rows
    texts = {name: set(rows) for name, rows in zip(names, by_label, strict=False) if rows}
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


def _vote(hierarchy: Hierarchy, parent: str, child: str, texts: dict[str, set[int]]) -> int:
    """Returns 1 if the texts support an edge, -1 if they support its reverse, and otherwise 0."""
    above, below = texts.get(parent), texts.get(child)
    # The narrower label has fewer texts, and nearly all of them have the broader one.
    if above and below and len(above & below) >= 0.9 * min(len(above), len(below)):
        return (len(above) > len(below)) - (len(above) < len(below))
    # Texts may have only their narrowest labels. A tree then shows by branching downwards.
    upwards, downwards = len(hierarchy.parents(child)), len(hierarchy.children(parent))
    if upwards > 1 == downwards:
        return -int(above is not None)
    return int(below is not None and (above is None or downwards > 1 == upwards))
