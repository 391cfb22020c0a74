"""The label graph, its closure, and the three corrections of Aly et al. (2019)."""

import graphlib
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

ANCESTOR_THRESHOLD = 0.2
CorrectionMethod = Literal["extension", "removal", "threshold"]
CORRECTIONS: tuple[str, ...] = get_args(CorrectionMethod)


class Hierarchy:
    """An immutable graph of labels, in which a label implies all of its parents.

    A label may have several parents. A label that the graph lacks counts as a root with no
    children, so the graph need not cover the data, nor the data the graph.

    Args:
        edges: `(parent, child)` pairs of label names.

    Raises:
        InputError: An edge is not a pair of names, or the edges form a cycle.

    Example:

    >>> hierarchy = Hierarchy([("Fiction", "Fantasy"), ("Fantasy", "Epic")])
    >>> hierarchy.close(["Epic"])
    ['Epic', 'Fantasy', 'Fiction']
    >>> hierarchy.correct({"Fiction": 0.1, "Fantasy": 0.9}, 0.5, "removal")
    []
    """

    def __init__(self, edges: Iterable[Iterable[str]] = ()) -> None:
        self._edges = tuple(sorted({_as_pair(edge) for edge in edges}))
        self._parents: dict[str, list[str]] = {}
        self._children: dict[str, list[str]] = {}
        for parent, child in self._edges:
            self._parents.setdefault(child, []).append(parent)
            self._children.setdefault(parent, []).append(child)
        self._depths = _longest_paths(self._parents)
        self._labels = tuple(sorted(self._depths))

    @property
    def edges(self) -> tuple[tuple[str, str], ...]:
        """The distinct `(parent, child)` pairs, sorted."""
        return self._edges

    @property
    def labels(self) -> tuple[str, ...]:
        """Every label that is in an edge, sorted."""
        return self._labels

    def parents(self, label: str) -> tuple[str, ...]:
        """Looks one level up.

        Args:
            label: Any label's name.

        Returns:
            The labels directly above it, sorted.
        """
        return tuple(self._parents.get(label, ()))

    def children(self, label: str) -> tuple[str, ...]:
        """Looks one level down.

        Args:
            label: Any label's name.

        Returns:
            The labels directly below it, sorted.
        """
        return tuple(self._children.get(label, ()))

    def ancestors(self, label: str) -> tuple[str, ...]:
        """Looks all the way up.

        Args:
            label: Any label's name.

        Returns:
            Every label above it, nearest first.
        """
        return tuple(self.close([label])[1:])

    def depth(self, label: str) -> int:
        """Finds a label's level, which is 0 for a root.

        Args:
            label: Any label's name.

        Returns:
            The number of edges on the longest path from a root to it.
        """
        return self._depths.get(label, 0)

    def close(self, labels: Iterable[str]) -> list[str]:
        """Takes the transitive closure of some labels.

        Args:
            labels: Any labels' names.

        Returns:
            The distinct labels in their order, then the ancestors that they lack.
        """
        closed = list(dict.fromkeys(labels))
        seen = set(closed)
        for label in closed:  # The list is also the queue of a breadth-first walk.
            for parent in self._parents.get(label, ()):
                if parent not in seen:
                    seen.add(parent)
                    closed.append(parent)
        return closed

    def correct(
        self,
        scores: Mapping[str, float],
        threshold: float,
        method: str = "extension",
        ancestor_threshold: float = ANCESTOR_THRESHOLD,
    ) -> list[str]:
        """Chooses labels by score, so that no label comes without all of its ancestors.

        Args:
            scores: A score for each label. A label that is absent scores 0.
            threshold: A label is chosen when its score is at least this.
            method: What becomes of a chosen label that lacks an ancestor. `"extension"` adds
                its ancestors. `"removal"` drops it. `"threshold"` adds its ancestors if their
                mean score is at least `ancestor_threshold`, and otherwise drops it, unless it
                is the ancestor of a label that is kept.
            ancestor_threshold: The bar for `method="threshold"`.

        Returns:
            The labels, best score first.
        """
        if method not in CORRECTIONS:
            raise InputError(
                f"Expected a correction among {', '.join(CORRECTIONS)}. Received: method={method!r}"
            )
        chosen = {label for label, score in scores.items() if score >= threshold}

        def is_kept(label: str) -> bool:
            ancestors = self.ancestors(label)
            if chosen.issuperset(ancestors):
                return True
            mean = sum(scores.get(ancestor, 0.0) for ancestor in ancestors) / len(ancestors)
            return method == "threshold" and mean >= ancestor_threshold

        closed = self.close(chosen if method == "extension" else filter(is_kept, chosen))
        return sorted(closed, key=lambda label: (-scores.get(label, 0.0), label))

    def __or__(self, other: "Hierarchy") -> "Hierarchy":
        if not isinstance(other, Hierarchy):
            return NotImplemented
        return Hierarchy(self._edges + other._edges)

    def __eq__(self, other: object) -> bool:
        return self._edges == other._edges if isinstance(other, Hierarchy) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._edges)

    def __repr__(self) -> str:
        if len(self._edges) > 10:
            return f"<Hierarchy of {len(self._labels)} labels and {len(self._edges)} edges>"
        return f"Hierarchy({list(self._edges)!r})"


def _as_pair(edge: Iterable[str]) -> tuple[str, str]:
    names = tuple(edge) if isinstance(edge, Iterable) and not isinstance(edge, str) else ()
    if len(names) != 2 or not all(isinstance(name, str) and name for name in names):
        raise InputError(f"Expected a (parent, child) pair of label names. Received: edge={edge!r}")
    return str(names[0]), str(names[1])


def _longest_paths(parents: Mapping[str, list[str]]) -> dict[str, int]:
    depths: dict[str, int] = {}
    try:
        for label in graphlib.TopologicalSorter(parents).static_order():
            depths[label] = max((depths[above] + 1 for above in parents.get(label, ())), default=0)
    except graphlib.CycleError as error:
        cycle = error.args[1]
        shown = cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-10:]]
        raise InputError(
            f"The hierarchy has a cycle: {printable(' > '.join(shown))}. Remove one of these edges."
        ) from None
    return depths
