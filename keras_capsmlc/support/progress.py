import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Advance = Callable[[int], Any]
"""Is told how many more texts are done, as a bar's `update` is."""


class Progress:
    """Progress on standard error: a bar in a terminal, or an occasional line in a log.

    Args:
        shown: False makes it silent.
        prefix: Opens every line.
    """

    def __init__(self, shown: bool, prefix: str = "") -> None:
        self._shown, self._prefix = shown, prefix

    def within(self, title: str) -> "Progress":
        """Returns one whose lines open with `title`."""
        return Progress(self._shown, f"{self._prefix}{title}: ")

    def say(self, message: str) -> None:
        """Prints a line that stays."""
        if self._shown:
            tqdm.write(self._prefix + message, sys.stderr)

    def track(self, items: Iterable[Item], title: str) -> Iterable[Item]:
        """Yields `items`, showing how far the loop has come."""
        return self.bar(title, iterable=items)

    def bar(self, title: str, **settings: Any) -> tqdm:
        """Returns a bar for the caller to update, and then to close."""
        if sys.stderr.isatty():
            settings |= {"delay": 1}
        else:
            settings |= {"delay": 10, "mininterval": 10, "maxinterval": 60, "file": _Log()}
        shape = "{l_bar}{bar:20}| at most {remaining} left" if "unit" not in settings else None
        settings |= {"desc": self._prefix + title, "bar_format": shape}
        return tqdm(leave=False, disable=not self._shown, **settings)


class _Log:
    """Writes each of a bar's states on a line of its own, since a log cannot redraw one."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)


def advancing(batches: Iterable[tuple], advance: Advance | None) -> Iterator[tuple]:
    """Yields finished batches, each led by its texts' places, and counts those texts."""
    for batch in batches:
        if advance:
            advance(len(batch[0]))
        yield batch


def duration(seconds: float) -> str:
    """Returns a time such as `45 s` or `12 min`."""
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
