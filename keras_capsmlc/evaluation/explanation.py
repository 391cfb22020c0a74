"""The words that spoke for and against each label of one text."""

import unicodedata
from dataclasses import dataclass
from typing import Any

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
class Explanation:
    """Why a text got its labels.

    Args:
        text: The text as it was given.
        labels: The evidence for each label, with one weight for each of `words`.
        words: The text's tokens in order, spelled as in the NFC-normalised text.
        model_name: What a page calls the model.

    Example:

    >>> evidence = LabelEvidence("grain", 0.9, [1.0, -0.5, 2.0])
    >>> Explanation("Wheat, oil, wheat", [evidence], ["Wheat", "oil", "wheat"]).merged(evidence)
    [('Wheat', 3.0), ('oil', -0.5)]
    """

    text: str
    labels: list[LabelEvidence]
    words: list[str]
    model_name: str = ""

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

    def pieces(self, evidence: LabelEvidence) -> list[tuple[str, float]]:
        """The normalised text cut into runs, each with a strength from -1 to 1.

        A word's strength is its weight over the label's largest. What lies between words has 0.
        """
        text = unicodedata.normalize("NFC", self.text)
        largest = max((abs(float(weight)) for weight in evidence.weights), default=0) or 1
        pieces, position = [], 0
        for word, weight in zip(self.words, evidence.weights, strict=True):
            start = text.find(word, position)
            if start >= 0:
                pieces += [(text[position:start], 0.0), (word, float(weight) / largest)]
                position = start + len(word)
        return [piece for piece in [*pieces, (text[position:], 0.0)] if piece[0]]

    def to_json(self) -> dict[str, Any]:
        """The explanation as plain dictionaries and lists, with the words as `merged` has them."""
        labels = [
            {
                "label": str(evidence.label),
                **({"name": evidence.name} if evidence.name else {}),
                "score": float(evidence.score),
                "selected": evidence.selected,
                "words": [{"word": w, "weight": weight} for w, weight in self.merged(evidence)],
            }
            for evidence in self.labels
        ]
        return {"text": self.text, "labels": labels}
