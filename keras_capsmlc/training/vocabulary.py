"""Which labels a model gets, and what a user should know about that."""

import dataclasses
import warnings

from keras_capsmlc.data import hierarchy_warning
from keras_capsmlc.data.notices import listed
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.training.reading import Labelled


def with_parents(labels: Labels, hierarchy: Hierarchy | None = None) -> Labels:
    """Adds a hierarchy's edges, and each ancestor that the vocabulary does not list."""
    graph = labels.hierarchy | (hierarchy or Hierarchy())
    missing = [code for code in graph.close(labels.codes) if code not in labels]
    return Labels(
        dataclasses.replace(label, parents=graph.parents(label.code))
        for label in labels.select([*labels.codes, *missing])
    )


def model_labels(
    texts: Labelled, vocabulary: Labels, hierarchy: Hierarchy, earlier: Labels | None
) -> tuple[Labels, int]:
    """Returns the labels, those with training texts first, and how many those are.

    Args:
        texts: The training texts.
        vocabulary: Its labels all belong to the model.
        hierarchy: Of its labels, only the others' ancestors do.
        earlier: The labels of the model that training starts from. They keep their names.
    """
    graph = vocabulary.hierarchy | hierarchy
    if doubt := hierarchy_warning(graph, texts.given, texts.codes):
        warnings.warn(doubt, stacklevel=2)
    elif vocabulary and not any(code in vocabulary for code in texts.codes):
        warnings.warn(
            f"The vocabulary has none of the texts' labels. It has {listed(vocabulary.codes, 3)}, "
            f"and they have {listed(texts.codes, 3)}. Spell the labels alike in both.",
            stacklevel=2,
        )
    trained = sorted(graph.close(texts.codes))
    names = Labels(dataclasses.replace(label, parents=()) for label in earlier or ()) | vocabulary
    labels = with_parents(names.select(dict.fromkeys([*trained, *vocabulary.codes])), graph)
    if earlier is not None:
        _warn_of_losses(earlier, labels)
    return labels, len(trained)


def _warn_of_losses(earlier: Labels, labels: Labels) -> None:
    if lost := [code for code in earlier.codes if code not in labels]:
        warnings.warn(
            f"{len(lost):,} of the earlier model's {len(earlier):,} labels are in none of these "
            f"texts, and will be dropped: {listed(lost, 5)}. To keep them, give the earlier texts "
            "too, as another --data, or list them in --labels.",
            stacklevel=2,
        )
    edges = {edge for edge in earlier.hierarchy.edges if edge[1] in labels}
    if lost_edges := edges - set(labels.hierarchy.edges):
        parent, child = min(lost_edges)
        warnings.warn(
            f"{len(lost_edges):,} of the earlier model's hierarchy's edges will be dropped, such "
            f"as {parent!r} above {child!r}. To keep them, give its --hierarchy again.",
            stacklevel=2,
        )
