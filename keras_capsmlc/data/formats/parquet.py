"""Parquet files."""

import math
from collections.abc import Iterator

from keras_capsmlc.data.columns.header import Fields
from keras_capsmlc.data.formats.fields import rows_from_fields
from keras_capsmlc.data.opening import Content
from keras_capsmlc.data.record import KeptFields, Original, Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

_BATCH_ROWS = 1024


def read_parquet(content: Content, request: Request) -> Iterator[Row]:
    """Yields the rows of a Parquet file, a batch at a time."""
    return rows_from_fields(parquet_fields(content, request.whole), content.name, request)


def parquet_fields(content: Content, whole: bool = False) -> Iterator[tuple[str, Fields]]:
    """Yields where each row is, and its cells by column: `KeptFields`, if `whole`."""
    import pyarrow.parquet  # Imported on use, because it takes longer than most reads.

    try:
        file = pyarrow.parquet.ParquetFile(content.stream)
        batches, schema = file.iter_batches(_BATCH_ROWS), file.schema_arrow
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            fields = {key: _plain(row[key]) for key in row}
            if whole:
                fields = KeptFields(fields, Original(row, schema=schema))
            yield f"{content.name}, row {number}", fields
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{content.name}: cannot be read as Parquet ({error}).") from None


def _plain(value: object) -> object:
    """Undoes the floats that pandas makes of whole numbers in a column with gaps."""
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return None
    return int(value) if value.is_integer() else value
