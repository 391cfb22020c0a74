"""Checks on the settings that a user gives to a layer or a model."""

import math
import numbers
from collections.abc import Collection

from keras_capsmlc.errors import InputError


def require_counts(**settings: object) -> None:
    """Raises `InputError` unless each setting is a whole number of at least 1."""
    for name, value in settings.items():
        if not isinstance(value, numbers.Integral) or int(value) < 1:
            raise InputError(
                f"`{name}` must be a whole number of at least 1. Received: {name}={value!r}"
            )


def require_non_negative(**settings: object) -> None:
    """Raises `InputError` unless each setting is a finite number of at least 0."""
    for name, value in settings.items():
        if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
            raise InputError(f"`{name}` must be a number of at least 0. Received: {name}={value!r}")


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    """Returns `value`, if it is one of `choices`."""
    if value not in choices:
        raise InputError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")
    return value
