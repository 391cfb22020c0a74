"""The rule that turns ranked scores into chosen labels."""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keras_capsmlc.errors import InputError

MAX_DOUBT = 0.25
_Z = 1.645  # For a one-sided confidence of 95%.
_SETTINGS = ("threshold", "top_k", "precision", "allow_empty")
_RULES = set(_SETTINGS[:3])


@dataclass(frozen=True)
class OperatingPoint:
    """Which of a text's ranked labels are chosen.

    Args:
        threshold: Labels that score at least this are chosen.
        allow_empty: If false, a text's best label is chosen whatever its score.
        top_k: If set, the best `top_k` labels that score above 0 are chosen, and the other two
            settings are not used.
        exclude: Labels that a model leaves out of its rankings, with their descendants.
        only_familiar: Whether an unfamiliar (out-of-distribution) text gets no label.
        max_doubt: A text whose doubt is above this needs review.
        asked: The arguments of `set_operating_point` that led here, which later exports keep.

    Example:

    >>> OperatingPoint(0.5).select([[0.9, 0.6, 0.1], [0.3, 0.2, 0.1]]).tolist()
    [[True, True, False], [True, False, False]]
    """

    threshold: float
    allow_empty: bool = False
    top_k: int | None = None
    exclude: tuple[str, ...] = ()
    only_familiar: bool = False
    max_doubt: float = MAX_DOUBT
    asked: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "exclude", tuple(self.exclude))

    def select(self, scores: ArrayLike) -> np.ndarray:
        """Chooses among ranked scores.

        Args:
            scores: `[n, k]`, best first.

        Returns:
            bool `[n, k]`.
        """
        ranked = np.asarray(scores, np.float32)
        return self.chooses(ranked, np.arange(ranked.shape[1]))

    def chooses(self, scores: Any, places: Any) -> Any:
        """The rule itself, in NumPy or in a graph.

        Args:
            scores: float32 probabilities.
            places: Their ranks, from 0.

        Returns:
            Whether each is chosen.
        """
        if self.top_k is not None:
            return (scores > 0) & (places < self.top_k)
        return (scores >= np.float32(self.threshold)) | (places < (0 if self.allow_empty else 1))

    def without(self, exclude: Iterable[str], classes: Sequence[str]) -> "OperatingPoint":
        """Excludes labels.

        Args:
            exclude: Those to exclude, in place of any that were.
            classes: All the model's labels.

        Returns:
            A new point.
        """
        codes = tuple(dict.fromkeys([exclude] if isinstance(exclude, str) else exclude))
        if unknown := [code for code in codes if code not in classes]:
            near = difflib.get_close_matches(str(unknown[0]), classes, 1)
            raise InputError(
                f"The model has no label {unknown[0]!r} to exclude."
                + "".join(f" Did you mean {each!r}?" for each in near)
            )
        return replace(self, exclude=codes, asked={**self.asked, "exclude": list(codes)})

    def changed(
        self,
        threshold: float | None = None,
        top_k: int | None = None,
        allow_empty: bool | None = None,
        precision: float | None = None,
        curve: Sequence[Sequence[float]] | None = (),
        judged: int | None = None,
    ) -> "OperatingPoint":
        """The point that a user asks for. `None` means that they did not give that setting.

        Args:
            threshold: A probability from 0 to 1.
            top_k: How many labels to choose for each text.
            allow_empty: Whether a text may get no label.
            precision: The share of chosen labels that should be right. This takes the lowest
                threshold in `curve` that reached it, and allows empty answers. An unfamiliar text
                then gets no label.
            curve: What `precision_curve` gave on the validation texts.
            judged: The number of those texts. Given it, the precision must have been reached with
                95% confidence.

        Returns:
            A new point.

        Raises:
            InputError: A setting is out of range, two conflict, or `curve` does not support
                `precision`.
        """
        settings = zip(_SETTINGS, (threshold, top_k, precision, allow_empty), strict=True)
        given = {name: value for name, value in settings if value is not None}
        _check(given)
        plain = {name: np.asarray(value).item() for name, value in given.items()}
        point = replace(self, asked=overridden(self.asked, plain))
        if top_k is not None:
            return replace(point, top_k=int(top_k), only_familiar=False)
        if precision is not None:
            cut = _threshold_for(precision, curve, judged)
            return replace(point, threshold=cut, allow_empty=True, top_k=None, only_familiar=True)
        if allow_empty:  # Only a threshold can leave an answer empty, so it takes top_k's place.
            point = replace(point, allow_empty=True, top_k=None)
        elif allow_empty is not None:
            point = replace(point, allow_empty=False, only_familiar=False)
        if threshold is not None:
            return replace(point, threshold=float(threshold), top_k=None, only_familiar=False)
        return point


RAW_POINT = OperatingPoint(0.5, allow_empty=True)
"""The point of a model whose scores are not calibrated."""


def overridden(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Returns two sets of `set_operating_point`'s arguments as one. In a conflict, `later` wins."""
    dropped = set(_RULES if later.keys() & _RULES else ())
    if later.keys() & {"top_k", "precision"}:
        dropped.add("allow_empty")
    if "allow_empty" in later:
        dropped.add("top_k" if later["allow_empty"] else "precision")
    return {name: value for name, value in earlier.items() if name not in dropped} | dict(later)


def supported_precisions(curve: Sequence[Sequence[float]], judged: int | None) -> np.ndarray:
    """Returns the precision that each point of a curve has shown, on so many texts.

    That is the lower end of Wilson's interval.
    """
    _, reached, recall = np.transpose(curve)
    if not judged:
        return reached
    taken = recall * judged / np.maximum(reached, 1e-9)
    spread = _Z * np.sqrt(taken * reached * (1 - reached) + _Z**2 / 4)
    return (taken * reached + _Z**2 / 2 - spread) / (taken + _Z**2)


def _is_fraction(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1


def _check(given: Mapping[str, Any]) -> None:
    """Raises `InputError` for settings that conflict, or that are out of range."""
    top_k, precision = given.get("top_k", 1), given.get("precision", 1)
    if len(given.keys() & _RULES) > 1:
        problem = "Expected only one of threshold, top_k (--choose) and precision."
    elif "top_k" in given and given.get("allow_empty"):
        problem = "top_k (--choose) gives every text labels, so it cannot allow empty answers."
    elif "precision" in given and not given.get("allow_empty", True):
        problem = "A target precision gives doubtful texts no label, so it needs empty answers."
    elif isinstance(top_k, bool) or not isinstance(top_k, Integral) or top_k < 1:
        problem = "Expected top_k (--choose) to be a whole number, at least 1."
    elif not _is_fraction(precision) or precision == 0:
        problem = "Expected a precision above 0 and at most 1, such as 0.9 for 90%."
    elif not _is_fraction(given.get("threshold", 0)):
        problem = "Expected a threshold from 0 to 1."
    else:
        return
    received = ", ".join(f"{name}={value!r}" for name, value in given.items())
    raise InputError(f"{problem} Received: {received}")


def _threshold_for(
    precision: float, curve: Sequence[Sequence[float]] | None, judged: int | None
) -> float:
    if curve is None or len(curve) == 0:
        raise InputError(
            "This model holds no precision measured on validation texts, so it cannot aim at one. "
            f"Set a threshold instead. Received: precision={precision!r}"
        )
    supported = supported_precisions(curve, judged)
    if supported.max() < precision:
        # Rounded down, so that the figure in the message is one that can be asked for.
        best = math.floor(supported.max() * 1000) / 1000
        raise InputError(
            f"The highest precision that this model's held-out texts support is {best}. Ask for at "
            f"most that, or train on more texts. Received: precision={precision!r}"
        )
    return float(np.transpose(curve)[0][supported >= precision].min())
