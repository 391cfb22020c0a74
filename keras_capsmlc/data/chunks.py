from collections.abc import Iterable, Iterator

from keras_capsmlc.data.record import Record

_RECORDS = 2_000
_CHARACTERS = 2_000_000


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Groups a stream of records into lists that are quick to process and small in memory."""
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += len(record.text)
        if len(chunk) == _RECORDS or size > _CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
