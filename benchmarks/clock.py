"""Times work. Work that tuning reuses is charged again, so that every fit pays its full cost."""

import functools
import time
from collections.abc import Callable
from typing import Any

_charged = [0.0]


def timed(function: Callable, *arguments: Any) -> tuple[Any, float]:
    since = time.perf_counter() + _charged[0]
    return function(*arguments), time.perf_counter() + _charged[0] - since


def reused(function: Callable) -> Callable:
    """Remembers results. Numbers and strings are told apart by value, and the rest by identity."""
    memory: dict[tuple, tuple] = {}

    @functools.wraps(function)
    def remembering(*arguments: Any) -> Any:
        key = tuple(each if isinstance(each, int | float | str) else id(each) for each in arguments)
        if key in memory:
            _charged[0] += memory[key][1]
        else:  # Holding the arguments keeps their identities from being taken by others.
            memory[key] = (*timed(function, *arguments), arguments)
        return memory[key][0]

    return remembering
