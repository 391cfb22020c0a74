"""Parquet files, with the names that Hugging Face gives to classes."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.header import Fields
from keras_capsmlc.data.formats.fields import rows_from_fields
from keras_capsmlc.data.opening import Content
from keras_capsmlc.data.record import ClassNumber, KeptFields, Original, Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

_BATCH_ROWS = 1024


class Unconverted(str):
    """The text of a value that Python cannot hold, such as a date before the year 1."""

    scalar: Any


def read_parquet(content: Content, request: Request) -> Iterator[Row]:
    """Yields the rows of a Parquet file, a batch at a time."""
    return rows_from_fields(parquet_fields(content, request.whole), content.name, request)


def parquet_fields(content: Content, whole: bool = False) -> Iterator[tuple[str, Fields]]:
    """Yields where each row is, and its cells by column: `KeptFields`, if `whole`."""
    import pyarrow.parquet  # Imported on use, because it takes longer than most reads.

    try:
        file = pyarrow.parquet.ParquetFile(content.stream)
        schema, classes = file.schema_arrow, _class_names(file.schema_arrow)
        for number, row in enumerate(_rows(file, content), 1):
            fields = {key: _plain(value, classes.get(key)) for key, value in row.items()}
            if whole:
                fields = KeptFields(fields, Original(row, schema=schema))
            yield f"{content.name}, row {number}", fields
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{content.name}: cannot be read as Parquet ({error}).") from None


def _rows(file: Any, content: Content) -> Iterator[dict[str, Any]]:
    # A repeated value is stored once, so a sound file may swell more than one of text does.
    content.room = max(content.room, limits.ALWAYS_UNPACKED_PARQUET)
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    largest = max((group.total_byte_size for group in groups), default=0)
    content.check_size(largest)
    # No row is larger than its group, so no batch can take more than the room.
    size, length = 0, min(max(content.room // (4 * largest + 1), 1), _BATCH_ROWS)
    for batch in file.iter_batches(length):
        columns = [c.dictionary_decode() if hasattr(c, "dictionary") else c for c in batch.columns]
        content.check_size(size := size + sum(column.nbytes for column in columns))
        for values in zip(*map(_values, columns), strict=True):
            yield dict(zip(batch.schema.names, values, strict=True))


def _values(column: Any) -> list[Any]:
    with suppress(OverflowError, ValueError):
        return column.to_pylist()
    found = [text and Unconverted(text) for text in column.cast("string").to_pylist()]
    for text, scalar in zip(found, column, strict=True):
        if text:
            text.scalar = scalar
    return found


def _class_names(schema: Any) -> dict[str, list[str]]:
    found = {}
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for name, kind in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
            if kind.get("_type") == "ClassLabel":
                found[name] = kind["names"]
    return found


def _plain(value: object, classes: list[str] | None) -> object:
    """Undoes the floats that pandas makes of whole numbers in a column with gaps, and the like."""
    if isinstance(value, list):
        return [_plain(each, classes) for each in value]
    if classes and isinstance(value, int) and -1 <= value < len(classes):
        return ClassNumber(value, None if value < 0 else classes[value])
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return value.decode()
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return None
    if value.is_integer():
        return int(value)
    # As a float32, 1.1 is 1.100000023841858.
    return float(str(np.float32(value))) if float(np.float32(value)) == value else value
