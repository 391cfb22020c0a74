"""Which labels a model gets, and what a user should know about that."""

import dataclasses
import warnings

import numpy as np

from keras_capsmlc.data import hierarchy_warning
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.vocabulary.languages import in_language, languages_of
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.split import Split
from keras_capsmlc.text.texts import Texts


def with_parents(labels: Labels, hierarchy: Hierarchy, parents: str) -> Labels:
    """Adds a hierarchy's edges: as related terms or, if `parents` are implied, with ancestors."""
    graph = labels.hierarchy | hierarchy
    if parents == "related":
        links = {x.code: tuple(dict.fromkeys([*graph.parents(x.code), *x.related])) for x in labels}
        linked = [dataclasses.replace(x, parents=(), related=links[x.code]) for x in labels]
    else:
        graph = _with_live_parents(graph, labels)
        closed = labels.select(dict.fromkeys([*labels.codes, *graph.close(labels.codes)]))
        linked = [dataclasses.replace(x, parents=graph.parents(x.code)) for x in closed]
    return Labels(linked, retired=labels.retired)


def _with_live_parents(graph: Hierarchy, labels: Labels) -> Hierarchy:
    """Gives a retired label's children to its one replacement, or else to its parents."""

    def live(code: str) -> list[str]:
        if code not in labels or not labels[code].deprecated:
            return [code]
        heirs = labels.resolve([code])
        if len(heirs) == 1 and code not in graph.ancestors(heirs[0]):
            return heirs
        return [each for parent in graph.parents(code) for each in live(parent)]

    return Hierarchy((up, child) for parent, child in graph.edges for up in live(parent))


def share_with_parents(texts: Split, graph: Hierarchy) -> float:
    """Returns how often a text has a parent of its label too, in a sample."""
    lists = map(set, texts.lists(np.arange(0, len(texts), len(texts) // 2_000 + 1)))
    found = [not own.isdisjoint(up) for own in lists for code in own if (up := graph.parents(code))]
    return sum(found) / max(len(found), 1)


def model_labels(
    texts: Split, vocabulary: Labels, hierarchy: Hierarchy, parents: str, is_asked: bool
) -> tuple[Labels, int]:
    """Returns the labels, those with training texts first, and how many those are.

    Args:
        texts: The training texts.
        vocabulary: Its labels all belong to the model.
        hierarchy: Of its labels, only the others' ancestors do.
        parents: "implied" or "related".
        is_asked: Whether the user has said so, which settles any doubt of the hierarchy.
    """
    if not vocabulary.language:
        vocabulary = in_language(vocabulary, _mentioned_language(vocabulary, texts.texts))
    graph = vocabulary.hierarchy | hierarchy
    implied = _with_live_parents(graph, vocabulary) if parents == "implied" else Hierarchy()
    # A vocabulary's parents may all be those of labels that have no texts.
    is_used = hierarchy.edges or not set(implied.labels).isdisjoint(texts.codes)
    if (
        is_used
        and not is_asked
        and (doubt := hierarchy_warning(implied, texts.labels, texts.codes))
    ):
        raise InputError(f"{doubt} If it is right as it is, pass --parents=implied.")
    if vocabulary and texts.codes and not any(code in vocabulary for code in texts.codes):
        warnings.warn(
            f"The vocabulary has none of the texts' labels. It has {listed(vocabulary.codes, 3)}, "
            f"and they have {listed(texts.codes, 3)}. Spell the labels alike in both.",
            stacklevel=2,
        )
    trained = sorted(implied.close(texts.codes))
    labels = vocabulary.select(dict.fromkeys([*trained, *vocabulary.codes]))
    return with_parents(labels, graph, parents), len(trained)


def _mentioned_language(vocabulary: Labels, texts: Texts) -> str | None:
    """Returns the language whose names the texts mention most, or None for the usual names."""
    if not (languages := languages_of(vocabulary)):
        return None
    count_of = dict(zip(*texts.word_texts().totals(), strict=True))

    def mentions(language: str | None) -> float:
        """A name occurs as often as its rarest word. The log keeps one name from deciding."""
        names = [dict(x.translations).get(language, "") if language else x.name for x in vocabulary]
        read = Texts.read([names])
        counts = np.array([count_of.get(key, 0) for key in read.keys])
        return sum(np.log1p(min(counts[read.words[row]], default=0)) for row in range(len(read)))

    return max([None, *languages], key=mentions)


def require_single_labels(split: Split, labels: Labels) -> None:
    """Raises `InputError` if a text has more than one label and its ancestors."""
    if len(several := with_several(split, labels)):
        raise InputError(
            f"`single_label` gives a text one label, or one path of the hierarchy, but "
            f"{len(several):,} training texts have more, such as "
            f"{split.texts.string(several[0])[:60]!r}."
        )


def with_several(split: Split, labels: Labels) -> np.ndarray:
    """Returns the texts that have more than one label and its ancestors."""
    lineage = np.array([1 + len(labels.hierarchy.ancestors(code)) for code in labels.codes])
    longest = (split.labels * lineage).tocsr().max(axis=1).toarray().reshape(-1)
    return np.flatnonzero(np.diff(split.labels.indptr) > longest)
