"""Runs functions in other threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import tensorflow as tf

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = 2


def overlapped(
    function: Callable[[Item], Result], items: Iterable[Item], at_once: int = 32
) -> Iterator[Result]:
    """`map`, two items at a time: most of the graph's string and sparse ops use one core.

    At most `at_once` items and their results are held.
    """
    items = iter(items)
    with ThreadPoolExecutor(_THREADS) as threads:
        while some := list(islice(items, at_once)):
            yield from threads.map(function, some)


def outside_strategy(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls a function so that its variables are plain ones, even within a strategy's scope.

    A scope cannot be left for a while, but it holds for one thread alone.
    """
    if not tf.distribute.has_strategy():
        return function(*arguments)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()
