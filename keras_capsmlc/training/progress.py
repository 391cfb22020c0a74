import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """Progress on standard error: one line that a terminal redraws, or occasional lines in a log.

    Args:
        shown: False makes it silent.
    """

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._redraws = sys.stderr.isatty()
        self._last = time.monotonic()

    def say(self, message: str) -> None:
        """Prints a line that stays."""
        self._write(message, "\n")

    def update(self, title: str, done: int, total: int | None = None, since: float = 0.0) -> None:
        """Shows `done` of `total` and, from the work done `since`, the time that remains."""
        now = time.monotonic()
        if not done or now - self._last < (0.2 if self._redraws else 15):
            return
        message = f"{title}: {done:,}"
        if total:
            left = (now - since) * (total - done) / done
            message = f"{title}: {done / total:.0%}, at most {duration(left)} left"
        self._write(message, "" if self._redraws else "\n")

    def track(self, items: Sequence[Item], title: str) -> Iterator[Item]:
        """Yields `items`, showing how far the loop has come."""
        since = time.monotonic()
        for done, item in enumerate(items):
            self.update(title, done, len(items), since)
            yield item

    def _write(self, message: str, end: str) -> None:
        self._last = time.monotonic()
        if self._shown:
            clear = "\r\x1b[K" if self._redraws else ""
            print(clear + message, end=end, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    """Returns a time such as `45 s` or `12 min`."""
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
