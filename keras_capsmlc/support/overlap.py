from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS, _AT_ONCE = 2, 32


def overlapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, two batches at a time: most of the graph's string and sparse ops use one core."""
    items = iter(items)
    with ThreadPoolExecutor(_THREADS) as threads:
        while some := list(islice(items, _AT_ONCE)):
            yield from threads.map(function, some)
