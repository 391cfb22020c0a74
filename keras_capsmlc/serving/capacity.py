"""How much a request may hold, how much may wait, and how a long list is cut into batches."""

import contextlib
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import AnyStr

from more_itertools import constrained_batches

MAX_BODY_BYTES = 16_000_000
MAX_HEADER_SECONDS = 10
MAX_BODY_SECONDS = 60
MAX_REQUEST_TEXTS = 10_000
MAX_EXCLUDED = 1_000

MAX_QUEUED_TEXTS = 32_768
MAX_QUEUED_BYTES = 128_000_000
MAX_QUEUED_PAGE_TEXTS = 16

BATCH_TEXTS = 256
BATCH_BYTES = 200_000


class Refusal(Exception):
    """A request that gets an error for its answer: this message, HTTP status and headers."""

    def __init__(
        self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST, **headers: str
    ) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class Allowance:
    """Counts what unanswered requests hold, and refuses one that would pass `limit` of `unit`."""

    def __init__(self, limit: int, unit: str) -> None:
        self._limit, self._unit, self._held = limit, unit, 0

    @contextlib.contextmanager
    def holding(self, amount: int) -> Iterator[None]:
        if self._held + amount > self._limit:
            raise Refusal(
                f"The queue is full: at most {self._limit:,} {self._unit} may wait. Try again.",
                HTTPStatus.SERVICE_UNAVAILABLE,
            )
        self._held += amount
        try:
            yield
        finally:
            self._held -= amount


def in_parts(texts: Sequence[AnyStr]) -> Iterator[Sequence[AnyStr]]:
    """Yields the texts in order, a batch's worth at a time. A very long text goes alone."""
    return constrained_batches(texts, BATCH_BYTES, BATCH_TEXTS, strict=False)
