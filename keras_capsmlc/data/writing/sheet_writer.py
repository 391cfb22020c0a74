"""Writes a sheet's rows, with new columns after their own, in the format that a suffix names."""

import codecs
import csv
import datetime
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from keras_capsmlc.data.columns.own_columns import guarded
from keras_capsmlc.data.input_file import PathLike
from keras_capsmlc.data.writing.sheet import (
    LabelList,
    NewCells,
    Output,
    Sheet,
    as_json,
    as_text,
    plain,
)
from keras_capsmlc.errors import InputError
from keras_capsmlc.files import replacing, require_absent, require_room

_PARQUET_ROWS = 10_000


def check_output(path: PathLike, *inputs: PathLike, overwrite: bool = False) -> None:
    """Raises `InputError` unless `write_sheet` can write `path`, and nothing would be lost.

    Args:
        path: The output.
        *inputs: Files and folders, of which no file is ever replaced.
        overwrite: Whether any other file may be.
    """
    target = Path(path)
    if target.suffix.lower() not in _WRITERS:
        raise InputError(
            f"Expected a file that ends in one of {', '.join(_WRITERS)}. "
            f"Received: --output={os.fspath(path)!r}"
        )
    if target.is_dir():
        raise InputError(f"{target}: expected a file, but this is a folder.")
    if target.exists():
        files = (file for each in map(Path, inputs) for file in chain([each], each.rglob("*")))
        if any(file.exists() and target.samefile(file) for file in files):
            raise InputError(
                f"{target}: is an input, which is never replaced. Choose another name."
            )
    if not overwrite:
        require_absent(target)
    require_room(target.parent)


def write_sheet(
    path: PathLike,
    sheet: Sheet,
    rows: NewCells,
    added: Mapping[str, type],
    overwrite: bool = False,
) -> None:
    """Streams rows to a file, which appears in one step when it is whole.

    The columns that an earlier run added give way, but a person's review is never lost. A new
    column whose name is that of one of the user's own gets the prefix `predicted_`.

    Args:
        path: It ends in `.xlsx`, `.csv`, `.jsonl` or `.parquet`, and is not the sheet's own file.
        sheet: Where the rows came from.
        rows: Any of its rows, in any order, each with its new cells.
        added: The new columns in order, with their types: `str`, `int`, `float` or `LabelList`.
        overwrite: Whether to replace a file that is there.
    """
    check_output(path, sheet.path, overwrite=overwrite)
    target, table = Path(path), Output(Path(path), sheet, rows, added)
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target, overwrite) as stream:
        _WRITERS[target.suffix.lower()](stream, table)


def _workbook(stream: BinaryIO, table: Output) -> None:
    # Imported on use, because openpyxl takes longer than most writes.
    from keras_capsmlc.data.writing.workbook_writer import write_workbook

    write_workbook(stream, table)


def _csv(stream: BinaryIO, table: Output) -> None:
    # Excel needs the byte order mark to see UTF-8. Where it separates cells with semicolons, it
    # expects decimal commas.
    separator, point = ";," if table.sheet.separator == ";" else ",."
    writer = csv.writer(codecs.getwriter("utf-8-sig")(stream), delimiter=separator)
    writer.writerow(map(guarded, table.titles))
    for values in table.spread():
        texts = (as_text(x).replace(".", point) if type(x) is float else x for x in values)
        writer.writerow(guarded(as_text(text)) for text in texts)


def _jsonl(stream: BinaryIO, table: Output) -> None:
    for _, row in table.rows:
        stream.write(as_json(row).encode() + b"\n")


def _parquet(stream: BinaryIO, table: Output) -> None:
    import pyarrow as pa  # Imported on use, because it takes longer than most writes.
    import pyarrow.parquet

    types = {
        **{bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()},
        **{datetime.datetime: pa.timestamp("us"), LabelList: pa.list_(pa.string())},
    }
    old = table.sheet.schema or pa.schema([])
    given = {field.name: field for field in old if field.name not in table.added}
    found = {name: each - {type(None)} for name, each in table.kinds.items() if name not in given}
    # A column of mixed types becomes text, unless they are all numbers.
    common = {frozenset([kind]): kind for kind in types} | {frozenset([int, float]): float}
    kinds = {name: common.get(frozenset(each), str) for name, each in found.items()}
    schema = pa.schema(given.get(name) or (name, types[kinds[name]]) for name in table.kinds)
    # pandas keeps its index and its types here, and Hugging Face the names of its classes.
    metadata = dict(old.metadata or {})
    with suppress(LookupError, TypeError, ValueError):
        known = json.loads(metadata.pop(b"pandas"))
        known["columns"] = [each for each in known["columns"] if each["field_name"] in given]
        metadata[b"pandas"] = json.dumps(known)
    schema = schema.with_metadata(metadata)
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        while rows := [row for _, row in islice(table.rows, _PARQUET_ROWS)]:
            for row in rows:
                row.update({name: plain(row.get(name)) for name in given})
                row.update({name: _as_kind(row.get(name), kind) for name, kind in kinds.items()})
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _as_kind(value: Any, kind: type) -> Any:
    if plain(value) is None:
        return None
    if kind is LabelList:
        return list(map(as_text, value))
    return as_text(value) if kind is str else float(plain(value)) if kind is float else plain(value)


_WRITERS = {".xlsx": _workbook, ".csv": _csv, ".jsonl": _jsonl, ".parquet": _parquet}
