"""Chooses the texts whose labels would teach a model most."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from keras_capsmlc.evaluation.ranking import PADDING, Ranking
from keras_capsmlc.review.copies import words_of

_LABELS_KEPT = 30
_LEAST_SHORTLIST, _SHORTLIST_FOR_EACH = 4_000, 3
_NEIGHBOURS, _ROWS_AT_ONCE = 10, 500
# A text stands out for a label when it scores this many times the label's mean.
_STANDS_OUT = 2.0


@dataclass(frozen=True)
class Guesses:
    """As much of a model's answers as the choice needs, which is little for each text.

    Attributes:
        doubt: `[texts]`. One minus the F1 that the model expects of its answer.
        chances: `[texts, labels]`, sparse. The probabilities of each text's best labels.
        finds: For labels with no texts, the text that stands out most, surest first.
    """

    doubt: np.ndarray
    chances: sparse.csr_array
    finds: list[int]

    @classmethod
    def of(cls, rankings: Iterable[Ranking], counts: np.ndarray) -> Self:
        """Reads rankings one by one. `counts` has each label's number of training texts."""
        doubts, kept, texts = [], [], 0
        untaught = np.flatnonzero(counts == 0)
        best, totals = np.zeros((2, len(untaught)))
        best_text = np.zeros(len(untaught), int)
        for ranking in rankings:
            assert ranking.doubt is not None
            doubts.append(ranking.doubt)
            kept.append(_table(ranking, len(counts), _LABELS_KEPT))
            if untaught.size:
                scores = _table(ranking, len(counts))[:, untaught].tocsc()
                highest = scores.max(axis=0).toarray().ravel()
                best_text = np.where(highest > best, texts + scores.argmax(axis=0), best_text)
                best, totals = np.maximum(best, highest), totals + scores.sum(axis=0)
            texts += len(ranking)
        finds = [
            int(best_text[each])
            for each in np.argsort(-best, kind="stable")
            if best[each] > _STANDS_OUT * totals[each] / texts
        ]
        return cls(np.concatenate(doubts), sparse.vstack(kept, format="csr"), finds)


def choose(texts: Sequence[str], guesses: Guesses, counts: np.ndarray, count: int) -> list[int]:
    """Returns the places of `count` of the texts, or all if they are fewer, the most useful first.

    Up to half are the finds for labels with no texts. Each of the others has the highest

        doubt * rarity * sqrt(typicality) * (1 - likeness to the nearest text chosen before).

    Rarity is the sum over labels of `probability / (1 + texts with the label)`, in which the
    texts chosen before count by their probabilities. Typicality, the mean likeness to a text's
    ten nearest, keeps out oddities from which nothing else can be learned.
    """
    finds = list(dict.fromkeys(guesses.finds))[: (count + 1) // 2]
    places = _shortlist(guesses.doubt * (guesses.chances @ (1 / (counts + 1))), finds, count)
    vectors = TfidfVectorizer(analyzer=words_of, sublinear_tf=True, dtype=np.float32)
    vectors = sparse.csr_array(vectors.fit_transform(texts[place] for place in places))
    by_word, chances = vectors.T.tocsr(), guesses.chances[places]
    merit = guesses.doubt[places] * np.sqrt(_typicality(vectors))
    taught, likeness, is_free = counts + 1.0, np.zeros(len(places)), np.ones(len(places), bool)
    chosen = []
    for turn in range(min(count, len(places))):
        if turn < len(finds):
            row = int(np.searchsorted(places, finds[turn]))
        else:
            worth = merit * (chances @ (1 / taught)) * (1 - likeness)
            row = int(np.where(is_free, worth, -np.inf).argmax())
        chosen.append(int(places[row]))
        is_free[row] = False
        likeness = np.maximum(likeness, (vectors[[row]] @ by_word).toarray()[0])
        taught += chances[[row]].toarray()[0]
    return chosen


def _table(ranking: Ranking, num_labels: int, width: int | None = None) -> sparse.csr_array:
    cells = np.nonzero(ranking.labels[:, :width] != PADDING)
    places = cells[0], ranking.labels[cells]
    return sparse.csr_array((ranking.scores[cells], places), shape=(len(ranking), num_labels))


def _shortlist(worth: np.ndarray, finds: Sequence[int], count: int) -> np.ndarray:
    """Sorted places: the worthiest texts, and as many others in case those are all of a kind."""
    half = max(_LEAST_SHORTLIST, _SHORTLIST_FOR_EACH * count) // 2
    order = np.argsort(-worth, kind="stable")
    others = _evenly(order[half:], half)
    return np.unique(np.concatenate([order[:half], others, finds])).astype(int)


def _evenly(places: np.ndarray, most: int) -> np.ndarray:
    return places[np.linspace(0, len(places), min(most, len(places)), endpoint=False).astype(int)]


def _typicality(vectors: sparse.csr_array) -> np.ndarray:
    sample = _evenly(np.arange(vectors.shape[0]), _LEAST_SHORTLIST)
    by_word = vectors[sample].T.tocsr()

    def blocks() -> Iterator[np.ndarray]:
        for start in range(0, vectors.shape[0], _ROWS_AT_ONCE):
            likeness = (vectors[start : start + _ROWS_AT_ONCE] @ by_word).toarray()
            likeness[np.arange(start, start + len(likeness))[:, None] == sample] = 0
            yield np.sort(likeness, axis=1)[:, -_NEIGHBOURS:].mean(axis=1)

    # A short text may share no word with any other, and its doubt should still count.
    return np.concatenate(list(blocks())) + 1e-3
