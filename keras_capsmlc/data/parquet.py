"""Parquet files."""

import math
from collections.abc import Iterator

from keras_capsmlc.data.fields import rows_from_fields
from keras_capsmlc.data.header import Fields
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.data.source import Content
from keras_capsmlc.errors import InputError

_BATCH_ROWS = 1024


def read_parquet(content: Content, request: Request) -> Iterator[Row]:
    """Yields the rows of a Parquet file, a batch at a time."""
    return rows_from_fields(parquet_fields(content), content.name, request)


def parquet_fields(content: Content) -> Iterator[tuple[str, Fields]]:
    """Yields where each row is, and its cells by column."""
    import pyarrow.parquet  # Imported on use, because it takes longer than most reads.

    try:
        batches = pyarrow.parquet.ParquetFile(content.stream).iter_batches(_BATCH_ROWS)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield f"{content.name}, row {number}", {key: _plain(row[key]) for key in row}
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{content.name}: cannot be read as Parquet ({error}).") from None


def _plain(value: object) -> object:
    """Undoes the floats that pandas makes of whole numbers in a column with gaps."""
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return None
    return int(value) if value.is_integer() else value
