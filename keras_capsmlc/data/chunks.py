from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")

_RECORDS = 2_000
_CHARACTERS = 2_000_000


def chunks(
    records: Iterable[Item], text_of: Callable[[Any], str] = lambda record: record.text
) -> Iterator[list[Item]]:
    """Groups a stream of records into lists that are quick to process and small in memory."""
    chunk: list[Item] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += len(text_of(record))
        if len(chunk) == _RECORDS or size > _CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
