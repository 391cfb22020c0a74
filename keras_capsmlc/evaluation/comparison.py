"""Two models' answers on the same texts, and what changed between them."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from scipy.special import bdtr

from keras_capsmlc.evaluation.bootstrap import Intervals, differences, paired_intervals
from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.measures import figures
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.support.printable import signed

# On very many texts, even the gap between two seeds of one model is statistically significant.
_LEAST_CHANGE = 0.005


@dataclasses.dataclass(frozen=True, eq=False)
class Answers:
    """One model's side of a `Comparison`.

    Args:
        name: What to call the model.
        ranking: The model's answers.
        truth: The true labels.
        trained_share: As for `Report`.
        rule: Its operating point, in words.

    Example:

    >>> truth = Truth.of([["a"], ["b"]], ["a", "b"], train_counts=[5, 5])
    >>> Answers("old", Ranking.from_dense([[0.9, 0.1], [0.8, 0.3]]), truth).chosen
    [['a'], ['a']]
    """

    name: str
    ranking: Ranking
    truth: Truth
    trained_share: float | None = None
    rule: str = ""

    @cached_property
    def figures(self) -> dict[str, float | None]:
        return figures(self.ranking, self.truth)

    @cached_property
    def chosen(self) -> list[list[str]]:
        return self.ranking.chosen(self.truth.names)

    @cached_property
    def f1_by_label(self) -> dict[str, float]:
        counts = Matches.by_label(self.ranking, self.truth)
        return dict(zip(self.truth.names, counts.f1.tolist(), strict=True))


@dataclasses.dataclass(frozen=True)
class WorseLabel:
    """A label whose F1 fell.

    Args:
        label: Its code.
        texts: How many of the texts have it.
        old: Its F1 under the old model.
        new: Its F1 under the new one.
        broken: The texts for which the old model decided it rightly, and the new one wrongly.
        mended: The texts for which it is the other way round.
        clear: Whether a sign test at 5% finds that difference significant.
    """

    label: str
    texts: int
    old: float
    new: float
    broken: int
    mended: int
    clear: bool


@dataclasses.dataclass(frozen=True)
class ChangedText:
    """A text whose answer changed. `row` counts from 1, and `gain` is the change in its F1."""

    row: int
    id: Any
    true: list[str]
    old: list[str]
    new: list[str]
    gain: float


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """What `format_comparison` and `write_comparison` show. The models' labels may differ.

    Args:
        old: The answers of the model in use.
        new: The answers of the one that may replace it.
        texts: The texts that both answered.
        ids: Each text's id, or `None`.
        data_name: What to call the texts.
        label_names: The name of each label that has one.
        left_out: The labels on which neither model was judged.

    Example:

    >>> truth = Truth.of([["b"]], ["a", "b"], train_counts=[5, 5])
    >>> old, new = (Answers("", Ranking.from_dense([x]), truth) for x in ([1, 0], [0, 1]))
    >>> Comparison(old, new, ["A text"], [None], "data").changes["P@1"]
    1.0
    """

    old: Answers
    new: Answers
    texts: Sequence[str]
    ids: Sequence[Any]
    data_name: str
    label_names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    left_out: Sequence[str] = ()

    @cached_property
    def changes(self) -> dict[str, float]:
        """Each figure, the new minus the old."""
        return differences(self.old.figures, self.new.figures)

    @cached_property
    def intervals(self) -> Intervals:
        """The 95% paired bootstrap interval of each change."""
        old, new = self.old, self.new
        return paired_intervals((old.ranking, old.truth), (new.ranking, new.truth))

    def judge(self, figure: str) -> str:
        """Says how one figure changed.

        Args:
            figure: Its name, such as `"macro-F1"`.

        Returns:
            `"better"` or `"worse"` if it moved by half a point or more and its interval does not
            include zero, or else `"level"`.
        """
        low, high = self.intervals.get(figure, (0, 0))
        if low <= 0 <= high or abs(self.changes[figure]) < _LEAST_CHANGE:
            return "level"
        return "better" if low > 0 else "worse"

    @property
    def verdict(self) -> str:
        """The new model is `"better"`, `"worse"` or `"level"`, going by micro-F1."""
        return self.judge("micro-F1")

    @property
    def sentence(self) -> str:
        """The verdict in one line, with macro-F1 where that has moved another way."""
        words = "The new model is " + self.verdict.replace("level", "level with the old")
        if "micro-F1" not in self.intervals:
            return f"{words}: no text has a label, true or chosen."
        low, high = map(signed, self.intervals["micro-F1"])
        words += f": micro-F1 {signed(self.changes['micro-F1'])} points"
        words += f" (95% interval {low} to {high})"
        if self.judge("macro-F1") not in ("level", self.verdict):
            words += f", though macro-F1 moved by {signed(self.changes['macro-F1'])}"
        return f"{words}."

    @property
    def truths_differ(self) -> bool:
        """Whether the models spell some text's true labels differently, as after a merger."""
        return self.old.truth.label_lists != self.new.truth.label_lists

    @cached_property
    def changed_texts(self) -> list[ChangedText]:
        """The texts whose answers differ, from most harmed to most helped."""
        rows = zip(self.ids, self.old.chosen, self.new.chosen, strict=True)
        found = []
        for row, (identifier, old, new) in enumerate(rows):
            if set(old) != set(new):
                true = self.new.truth.label_lists[row]
                gain = _f1(new, true) - _f1(old, self.old.truth.label_lists[row])
                found.append(ChangedText(row + 1, identifier, true, old, new, gain))
        return sorted(found, key=lambda text: text.gain)

    @cached_property
    def worse_labels(self) -> list[WorseLabel]:
        """The labels whose F1 fell, by the size of the fall. Significant falls come first."""
        broken: Counter[str] = Counter()
        mended: Counter[str] = Counter()
        for text in self.changed_texts:
            was_wrong = set(text.old) ^ set(self.old.truth.label_lists[text.row - 1])
            is_wrong = set(text.new) ^ set(text.true)
            broken.update(is_wrong - was_wrong)
            mended.update(was_wrong - is_wrong)
        support = Counter(label for labels in self.new.truth.label_lists for label in labels)
        found = []
        for label, lost in broken.items():
            old, new = (each.f1_by_label.get(label, 0.0) for each in (self.old, self.new))
            p_value = 2 * float(bdtr(mended[label], lost + mended[label], 0.5))
            if new < old:
                sizes = support[label], old, new, lost, mended[label]
                found.append(WorseLabel(label, *sizes, p_value < 0.05))
        return sorted(found, key=lambda x: (not x.clear, x.new - x.old, -x.texts, x.label))

    def to_json(self) -> dict[str, Any]:
        """Gives what `capsmlc compare --json` prints.

        Returns:
            Plain dictionaries and lists, with the figures as fractions.
        """
        return {
            "verdict": self.verdict,
            "old": self.old.figures,
            "new": self.new.figures,
            "difference": {
                name: list(self.intervals[name]) if name in self.intervals else None
                for name in self.old.figures
            },
            "left_out": list(self.left_out),
            "worse_labels": list(map(dataclasses.asdict, self.worse_labels)),
            "changed_texts": list(map(dataclasses.asdict, self.changed_texts)),
        }


def _f1(chosen: list[str], true: list[str]) -> float:
    return 2 * len(set(chosen) & set(true)) / (len(chosen) + len(true)) if chosen or true else 1.0
