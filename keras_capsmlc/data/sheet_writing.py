"""Writes a sheet's rows, with new columns after their own, in the format that a suffix names."""

import csv
import datetime
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from keras_capsmlc.data.formulas import guarded
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.sheet import Sheet, SheetRow
from keras_capsmlc.data.sheet_table import Table
from keras_capsmlc.data.sheet_values import LabelList, as_json, as_text, kind_of, plain
from keras_capsmlc.data.sheet_workbook import write_workbook
from keras_capsmlc.data.source import PathLike
from keras_capsmlc.data.usual_names import PREDICTED, PREVIOUS, earlier_output
from keras_capsmlc.errors import InputError
from keras_capsmlc.files import replacing, require_room

_PARQUET_ROWS = 10_000


def check_output(path: PathLike, *inputs: PathLike) -> None:
    """Raises `InputError` unless `write_sheet` can write `path`, and it is none of `inputs`."""
    target = Path(path)
    if target.suffix.lower() not in _WRITERS:
        raise InputError(
            f"Expected a file that ends in one of {', '.join(_WRITERS)}. "
            f"Received: --output={os.fspath(path)!r}"
        )
    if target.is_dir():
        raise InputError(f"{target}: expected a file, but this is a folder.")
    if target.exists() and any(Path(each).exists() and target.samefile(each) for each in inputs):
        raise InputError(f"{target}: this is the input, which is never replaced. Choose another.")
    require_room(target.parent)


def write_sheet(
    path: PathLike,
    sheet: Sheet,
    rows: Iterable[tuple[SheetRow, Mapping[str, Any]]],
    added: Mapping[str, type],
) -> None:
    """Streams rows to a file, which appears in one step when it is whole.

    The columns that an earlier run added give way, but for `predicted_labels`: that may hold a
    person's corrections, so it is kept as `previous_labels`. A new column whose name is that of
    one of the user's own gets the prefix `predicted_`.

    Args:
        path: It ends in `.xlsx`, `.csv`, `.jsonl` or `.parquet`, and is not the sheet's own file.
        sheet: Where the rows came from.
        rows: Any of its rows, in any order, each with its new cells.
        added: The new columns in order, with their types: `str`, `int`, `float` or `LabelList`.
    """
    check_output(path, sheet.path)
    kept = _kept_names(sheet, replaces=PREDICTED in added)
    new = {name: _unused(name, kept.values()) for name in added}
    kinds = {kept[name]: sheet.kinds[name] for name in kept}
    kinds |= {new[name]: {kind} for name, kind in added.items()}

    def joined() -> Iterator[dict[str, Any]]:
        for row, cells in rows:
            own = {kept[name]: value for name, value in row.cells.items() if name in kept}
            yield own | {new[name]: _typed(cells.get(name), added[name]) for name in added}

    header = [kept[name] for name in sheet.header if name in kept] + list(new.values())
    table = Table(os.fspath(path), header, kinds, list(new.values()), joined())
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as stream:
        _WRITERS[target.suffix.lower()](stream, table, sheet)


def _kept_names(sheet: Sheet, replaces: bool) -> dict[str, str]:
    earlier = earlier_output(sheet.header) - {PREDICTED}
    kept = {name: name for name in sheet.header if name not in earlier}
    if replaces and PREDICTED in kept:
        names = (PREVIOUS, *(f"{PREVIOUS}_{number}" for number in range(2, len(kept) + 2)))
        kept[PREDICTED] = next(name for name in names if name not in kept)
        warn(
            f"{sheet.name}: its {PREDICTED!r} is kept as {kept[PREDICTED]!r}, which training does "
            "not read. If a person has corrected that column, rename it 'labels'."
        )
    return kept


def _unused(name: str, taken: Iterable[str]) -> str:
    return _unused(f"predicted_{name}", taken) if name in taken else name


def _typed(value: Any, kind: type) -> Any:
    return None if value is None else kind(value)


def _write_csv(stream: BinaryIO, table: Table, sheet: Sheet) -> None:
    # Excel needs the byte order mark to see UTF-8. Where it separates cells with semicolons, it
    # expects decimal commas.
    separator, point = ";," if sheet.separator == ";" else ",."
    text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(map(guarded, table.titles))
    for values in table.spread():
        writer.writerow(
            str(value).replace(".", point) if _is_float(value) else guarded(as_text(value))
            for value in values
        )
    text.detach()


def _is_float(value: Any) -> bool:
    return isinstance(value, float) and bool(re.search(r"\d", str(value)))


def _write_jsonl(stream: BinaryIO, table: Table, sheet: Sheet) -> None:
    for row in table.rows:
        stream.write(as_json(row).encode() + b"\n")


def _write_parquet(stream: BinaryIO, table: Table, sheet: Sheet) -> None:
    import pyarrow as pa  # Imported on use, because it takes longer than most writes.
    import pyarrow.parquet

    types = {
        **{bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()},
        **{datetime.datetime: pa.timestamp("us"), LabelList: pa.list_(pa.string())},
    }
    given = {field.name: field for field in sheet.schema or () if field.name not in table.added}
    kinds = {name: _common(each) for name, each in table.kinds.items() if name not in given}
    kinds = {name: kind if kind in types else str for name, kind in kinds.items()}
    schema = pa.schema(given.get(name) or (name, types[kinds[name]]) for name in table.kinds)
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        while rows := list(islice(table.rows, _PARQUET_ROWS)):
            for row in rows:
                row.update({name: _as_kind(row.get(name), kind) for name, kind in kinds.items()})
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _common(kinds: set[type]) -> type:
    kinds = kinds - {kind_of(None)}
    return float if kinds == {int, float} else next(iter(kinds)) if len(kinds) == 1 else str


def _as_kind(value: Any, kind: type) -> Any:
    if value is None:
        return None
    if kind is LabelList:
        return list(map(as_text, value))
    return as_text(value) if kind is str else float(plain(value)) if kind is float else plain(value)


_WRITERS = {
    ".xlsx": write_workbook,
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
}
