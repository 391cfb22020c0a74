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
    """One label, its probability, and each word's signed contribution to its logit.

    `name` is what people call the label, if that is not `label` itself. `selected` is whether the
    model chose it.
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

    `names` has the names of those of its labels that have one. `similarity` is from 0 to 1.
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
        """Each distinct word with its summed weight, from most for the label to most against.

        Words that differ only in case are one word, under the first spelling.
        """
        totals: dict[str, tuple[str, float]] = {}
        for word, weight in zip(self.words, evidence.weights, strict=True):
            spelling, total = totals.get(word.casefold(), (word, 0.0))
            totals[word.casefold()] = spelling, total + float(weight)
        return sorted(totals.values(), key=lambda entry: -entry[1])

    def strongest(self, evidence: LabelEvidence) -> list[tuple[str, float]]:
        """The six words most for the label and the three most against, if they are not slight."""
        merged = self.merged(evidence)
        slight = max((abs(weight) for _, weight in merged), default=0) / 50
        in_favour = [entry for entry in merged if entry[1] > slight]
        against = [entry for entry in merged if entry[1] < -slight]
        return in_favour[:6] + against[-3:]

    def passages(self, evidence: LabelEvidence) -> list[Passage]:
        """Up to three passages that speak for the label, the strongest first.

        Each is a run of sentences, of at most 60 words. Its offsets count the characters of `text`.
        """
        return best_passages(self.text, self._spans, self._sentences, evidence.weights)

    def pieces(
        self, evidence: LabelEvidence, passage: Passage | None = None
    ) -> list[tuple[str, float]]:
        """The normalised text, or one passage, cut into runs, each with a strength from -1 to 1.

        A word's strength is its weight over the label's largest. What lies between words has 0.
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
        """The explanation as plain dictionaries and lists, with the words as `merged` has them."""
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
