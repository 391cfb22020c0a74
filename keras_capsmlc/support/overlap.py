from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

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
