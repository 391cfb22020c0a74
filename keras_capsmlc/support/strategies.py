from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

Result = TypeVar("Result")


def outside_strategy(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls a function so that its variables are plain ones, even within a strategy's scope.

    A scope cannot be left for a while, but it holds for one thread alone.
    """
    if not tf.distribute.has_strategy():
        return function(*arguments)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()
