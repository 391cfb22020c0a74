"""Parquet files, with the names that Hugging Face gives to classes."""

import json
import math
from contextlib import suppress
from typing import Any

import numpy as np

from keras_capsmlc.data import limits
from keras_capsmlc.data.input_file import Content, reading
from keras_capsmlc.data.record import Items, Shown, Table

_BATCH_ROWS = 1024


def parquet_table(content: Content) -> Table:
    """Returns the table, whose rows are read a batch at a time."""
    import pyarrow.parquet  # Imported on use, because it takes longer than most reads.

    with reading(content.name):
        file = pyarrow.parquet.ParquetFile(content.stream)
        return Table(content.name, _records(file, content), schema=file.schema_arrow)


def _records(file: Any, content: Content) -> Items:
    content.size = max(content.size, limits.ALWAYS_UNPACKED_PARQUET / limits.SWELLING.most)
    classes, size, number = _class_names(file.schema_arrow), 0, 0
    with reading(content.name):
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        content.check_size(largest := max((g.total_byte_size for g in groups), default=0))
        # No row is larger than its group, so no batch can take more than the room.
        for batch in file.iter_batches(min(content.room // (4 * largest + 1) + 1, _BATCH_ROWS)):
            names = batch.schema.names
            columns = [c.dictionary_decode() if hasattr(c, "dictionary") else c for c in batch]
            content.check_size(size := size + sum(column.nbytes for column in columns))
            for values in zip(*map(_values, columns), strict=True):
                cells = {n: _shown(v, classes.get(n)) for n, v in zip(names, values, strict=True)}
                yield f"{content.name}, row {(number := number + 1)}", cells


def _values(column: Any) -> list[Any]:
    """Python cannot hold every value, such as a date before the year 1."""
    with suppress(OverflowError, ValueError):
        return column.to_pylist()
    texts = column.cast("string").to_pylist()
    return [text and Shown(text, value) for text, value in zip(texts, column, strict=True)]


def _class_names(schema: Any) -> dict[str, list[str]]:
    found = {}
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for name, kind in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
            if kind.get("_type") == "ClassLabel":
                found[name] = kind["names"]
    return found


def _shown(value: object, classes: list[str] | None) -> object:
    """Undoes the floats that pandas makes of whole numbers in a column with gaps, and the like."""
    if isinstance(value, list):
        return [_shown(each, classes) for each in value]
    if classes and isinstance(value, int) and -1 <= value < len(classes):
        return Shown("" if value < 0 else classes[value], value)
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return Shown(value.decode(), value)
    if not isinstance(value, float):
        return value
    # As a float32, 1.1 is 1.100000023841858.
    is_short = abs(value) < 2**24 and float(np.float32(value)) == value
    text = str(np.float32(value) if is_short else value)
    return Shown("" if math.isnan(value) else text.removesuffix(".0"), value)
