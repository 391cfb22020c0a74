"""Checks on the numbers that a user gives to a layer or a model."""

import math
import numbers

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
