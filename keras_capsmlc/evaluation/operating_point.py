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
_RULES = {"threshold", "top_k", "precision"}


@dataclass(frozen=True)
class OperatingPoint:
    """Which of a text's ranked labels are chosen.

    Args:
        threshold: Labels that score at least this are chosen.
        allow_empty: If false, a text's best label is chosen whatever its score.
        top_k: If set, the best `top_k` labels that score above 0 are chosen, and the other two
            settings are not used.
        exclude: Labels that a model leaves out of its rankings, with their descendants.
        only_familiar: Whether a text that the model finds unfamiliar gets no label.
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
        """Maps scores `[n, k]`, best first, to bool `[n, k]`."""
        ranked = np.asarray(scores, np.float32)
        return self.chooses(ranked, np.arange(ranked.shape[1]))

    def chooses(self, scores: Any, places: Any) -> Any:
        """The rule itself, on float32 scores and their ranks from 0, in NumPy or in a graph."""
        if self.top_k is not None:
            return (scores > 0) & (places < self.top_k)
        return (scores >= np.float32(self.threshold)) | (places < (0 if self.allow_empty else 1))

    def without(self, exclude: Iterable[str], classes: Sequence[str]) -> "OperatingPoint":
        """The point with these of a model's `classes` excluded, in place of any others."""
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

        Raises:
            InputError: A setting is out of range, two conflict, or `curve` does not support
                `precision`.
        """
        _check_conflicts(threshold, top_k, allow_empty, precision)
        point = self._chosen_by(threshold, top_k, allow_empty, precision, curve, judged)
        given = {
            "threshold": threshold,
            "top_k": top_k,
            "allow_empty": allow_empty,
            "precision": precision,
        }
        given = {
            name: np.asarray(value).item() for name, value in given.items() if value is not None
        }
        return replace(point, asked=overridden(self.asked, given))

    def _chosen_by(
        self,
        threshold: float | None,
        top_k: int | None,
        allow_empty: bool | None,
        precision: float | None,
        curve: Sequence[Sequence[float]] | None,
        judged: int | None,
    ) -> "OperatingPoint":
        if top_k is not None:
            if isinstance(top_k, bool) or not isinstance(top_k, Integral) or top_k < 1:
                raise InputError(
                    "Expected top_k (--choose) to be a whole number, at least 1. "
                    f"Received: top_k={top_k!r}"
                )
            return replace(self, top_k=int(top_k), only_familiar=False)
        if precision is not None:
            if not _is_fraction(precision) or precision == 0:
                raise InputError(
                    "Expected a precision above 0 and at most 1, such as 0.9 for 90%. "
                    f"Received: precision={precision!r}"
                )
            cut = _threshold_for(precision, curve, judged)
            return replace(self, threshold=cut, allow_empty=True, top_k=None, only_familiar=True)
        point = self
        if allow_empty is not None:
            gated = self.only_familiar and bool(allow_empty)
            point = replace(self, allow_empty=bool(allow_empty), only_familiar=gated)
        if threshold is not None:
            if not _is_fraction(threshold):
                raise InputError(
                    f"Expected a threshold from 0 to 1. Received: threshold={threshold!r}"
                )
            return replace(point, threshold=float(threshold), top_k=None, only_familiar=False)
        # Only a threshold can leave an answer empty, so asking for that returns to it.
        return replace(point, top_k=None) if allow_empty else point


RAW_POINT = OperatingPoint(0.5, allow_empty=True)
"""The point of a model whose scores are not calibrated."""


def overridden(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Returns two sets of `set_operating_point`'s arguments as one. Of rivals, the later wins."""
    dropped: set[str] = set()
    if later.keys() & _RULES:
        dropped |= _RULES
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


def _check_conflicts(
    threshold: float | None, top_k: int | None, allow_empty: bool | None, precision: float | None
) -> None:
    rules = {"threshold": threshold, "top_k": top_k, "precision": precision}
    given = [f"{name}={value!r}" for name, value in rules.items() if value is not None]
    if len(given) > 1:
        raise InputError(
            "Expected only one of threshold, top_k (--choose) and precision, since each decides "
            f"which labels are chosen. Received: {', '.join(given)}"
        )
    if top_k is not None and allow_empty:
        raise InputError(
            "top_k (--choose) gives every text its best labels, so it cannot allow empty answers. "
            f"Received: top_k={top_k!r}, allow_empty=True"
        )
    if precision is not None and allow_empty is not None and not allow_empty:
        raise InputError(
            "A target precision leaves doubtful texts without a label, so it needs empty answers. "
            f"Received: precision={precision!r}, allow_empty=False"
        )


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
