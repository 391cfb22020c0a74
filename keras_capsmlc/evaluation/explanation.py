"""The words and the passages that spoke for and against each label of one text."""

import unicodedata
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from keras_capsmlc.evaluation.passages import Passage, best_passages, sentence_bounds, word_spans
from keras_capsmlc.support.printable import beside


@dataclass(frozen=True)
class LabelEvidence:
    """What the words of a text say about one label.

    Args:
        label: The label, as the data spells it.
        score: Its probability.
        weights: What each word adds to its log-odds.
        name: What people call it, if that is not `label` itself.
        selected: Whether the model chose it.

    Example:

    >>> LabelEvidence("633", 0.9, [1.5], name="Grain").title
    '633 (Grain)'
    """

    label: str
    score: float
    weights: list[float]
    name: str = ""
    selected: bool = True

    @property
    def title(self) -> str:
        """The label, with its name beside it."""
        return beside(self.label, {self.label: self.name} if self.name else {})


@dataclass(frozen=True)
class SimilarRecord:
    """A labelled record that is like a text.

    Args:
        id: Its id, if it has one.
        text: Its text.
        labels: Its labels.
        names: The names of those that have one.
        similarity: From 0 to 1.

    Example:

    >>> SimilarRecord(7, "Wheat", ("633",), {"633": "Grain"}, 0.8).names["633"]
    'Grain'
    """

    id: str | int | float | None
    text: str
    labels: tuple[str, ...]
    names: dict[str, str]
    similarity: float


@dataclass(frozen=True)
class Explanation:
    """Why a text got its labels.

    Args:
        text: The text as it was given.
        labels: The evidence for each label, with one weight for each of `words`.
        words: The text's tokens in order, spelled as in the NFC-normalised text.
        model_name: What a page calls the model.
        similar: The records most like the text, if `review.explain` was given a corpus.
        review_reason: Why a person should check the answer, as in `Ranking`, or nothing.
        document: The name of the file that the text came from, if any.

    Example:

    >>> evidence = LabelEvidence("grain", 0.9, [1.0, -0.5, 2.0])
    >>> Explanation("Wheat, oil, wheat", [evidence], ["Wheat", "oil", "wheat"]).merged(evidence)
    [('Wheat', 3.0), ('oil', -0.5)]
    """

    text: str
    labels: list[LabelEvidence]
    words: list[str]
    model_name: str = ""
    similar: list[SimilarRecord] | None = None
    review_reason: str = ""
    document: str = ""

    def __post_init__(self) -> None:
        for evidence in self.labels:
            if len(evidence.weights) != len(self.words):
                raise ValueError(
                    f"Expected one weight for each of {len(self.words)} words. "
                    f"Received: {len(evidence.weights)} weights for label={evidence.label!r}"
                )

    def merged(self, evidence: LabelEvidence) -> list[tuple[str, float]]:
        """Sums the weights of repeated words, whatever their case, under their first spelling.

        Args:
            evidence: One of `labels`.

        Returns:
            Each distinct word and its weight, from most for the label to most against.
        """
        totals: dict[str, tuple[str, float]] = {}
        for word, weight in zip(self.words, evidence.weights, strict=True):
            spelling, total = totals.get(word.casefold(), (word, 0.0))
            totals[word.casefold()] = spelling, total + float(weight)
        return sorted(totals.values(), key=lambda entry: -entry[1])

    def strongest(self, evidence: LabelEvidence) -> list[tuple[str, float]]:
        """Picks the words that a page lists.

        Args:
            evidence: One of `labels`.

        Returns:
            Of `merged`, the six most for the label and the three most against, unless slight.
        """
        merged = self.merged(evidence)
        slight = max((abs(weight) for _, weight in merged), default=0) / 50
        in_favour = [entry for entry in merged if entry[1] > slight]
        against = [entry for entry in merged if entry[1] < -slight]
        return in_favour[:6] + against[-3:]

    def passages(self, evidence: LabelEvidence) -> list[Passage]:
        """Finds the runs of sentences, of at most 60 words, that speak most for a label.

        Args:
            evidence: One of `labels`.

        Returns:
            Up to three, the strongest first.
        """
        return best_passages(self.text, self._spans, self._sentences, evidence.weights)

    def pieces(
        self, evidence: LabelEvidence, passage: Passage | None = None
    ) -> list[tuple[str, float]]:
        """Cuts the normalised text into words and gaps, for shading.

        Args:
            evidence: One of `labels`.
            passage: The part to cut. By default, the whole text.

        Returns:
            Each piece with its weight over the label's largest, or with 0 between words.
        """
        position, stop = (passage.start, passage.end) if passage else (0, len(self.text))
        weights = np.asarray(evidence.weights, float)
        strengths = weights / (np.abs(weights).max(initial=0) or 1)
        starts, ends = self._spans.T
        pieces = []
        for place in np.flatnonzero((position <= starts) & (starts < ends) & (ends <= stop)):
            start, end = self._spans[place]
            pieces += [(self.text[position:start], 0.0), (self.text[start:end], strengths[place])]
            position = end
        pieces.append((self.text[position:stop], 0.0))
        return [(unicodedata.normalize("NFC", text), float(x)) for text, x in pieces if text]

    def to_json(self) -> dict[str, Any]:
        """Gives what `capsmlc explain --json` prints.

        Returns:
            Plain dictionaries and lists, with the words as `merged` has them.
        """
        labels = [
            {
                "label": str(evidence.label),
                **({"name": evidence.name} if evidence.name else {}),
                "score": float(evidence.score),
                "selected": evidence.selected,
                "words": [{"word": w, "weight": weight} for w, weight in self.merged(evidence)],
                "passages": [asdict(passage) for passage in self.passages(evidence)],
            }
            for evidence in self.labels
        ]
        whole: dict[str, Any] = {"text": self.text, "labels": labels}
        whole |= {"needs_review": bool(self.review_reason), "review_reason": self.review_reason}
        if self.document:
            whole["document"] = self.document
        if self.similar is not None:
            whole["similar"] = [asdict(x) | {"labels": list(x.labels)} for x in self.similar]
        return whole

    @cached_property
    def _spans(self) -> np.ndarray:
        return word_spans(self.text, self.words)

    @cached_property
    def _sentences(self) -> np.ndarray:
        return sentence_bounds(self.text, self._spans)
