"""Turns records that have named columns or JSON keys into rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from keras_capsmlc.data.columns.header import SAMPLED_ROWS, Fields, Header, Items, at_path
from keras_capsmlc.data.columns.label_cells import LabelCells
from keras_capsmlc.data.columns.leftovers import warn_of_leftovers
from keras_capsmlc.data.columns.own_columns import CUT
from keras_capsmlc.data.columns.roles import find_columns
from keras_capsmlc.data.documents import (
    document_row,
    is_document_name,
    named_document,
    names_documents,
)
from keras_capsmlc.data.formats import label_studio, prodigy
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.record import KeptFields, Original, RecordId, Row, Uncomputed
from keras_capsmlc.data.request import Columns, Reading, Request
from keras_capsmlc.errors import InputError

_WAS_CUT = "their texts were cut to fit a workbook. Tag long texts into .csv, .jsonl or .parquet"
_TRACKED_KEYS = 1000
_SEARCHED_RECORDS = 50_000


class WrittenFloat(str):
    """A JSON number in its own spelling, so that the label `1.10` does not become `1.1`."""


def rows_from_fields(
    items: Iterable[tuple[str, Fields]],
    source: str,
    request: Request,
    header: tuple[str, Sequence[str]] | None = None,
) -> Iterator[Row]:
    """Turns `(where, {column: value})` items into rows.

    Args:
        items: The records of one file.
        source: The file's name.
        request: What is wanted of it.
        header: Where the column names are, and the names. The default is the first items' keys.
    """
    items, request = _from_tool(iter(items), source, request)
    items = _with_nested(items, request)
    head = list(islice(items, SAMPLED_ROWS if request.labelled else 1))
    if not head:
        return
    if any(map(is_document_name, head[0][1].values())):  # The first may be one that is missing.
        head += islice(items, SAMPLED_ROWS - len(head))
    table, columns = _first_columns(head, items, request, header)
    request.on_read(Reading(source, columns.to_dict()))
    linked = _document_columns(table, columns, request)
    known = set(table.names)
    missing = [name for name in request.remembered.text if not table.matching([name])]
    is_partial = len(missing) < len(request.remembered.text) and not request.options.text_columns
    if missing and header and is_partial:
        warn(f"{table.where}: no {listed(missing)}, which the model was trained on.")
    labels = LabelCells(columns, table.names, request.options)
    watched: list[Fields] = []
    for count, (where, fields) in enumerate(chain(head, items), 1):
        # The sample may have lacked an optional key, such as a title.
        if not known.issuperset(fields) and len(known) < _TRACKED_KEYS:
            new = [name for name in fields if name not in known]
            known.update(new)
            table = Header(where, [*table.names, *new], [*table.sample, fields])
            columns = _checked_columns(table, request, columns)
            labels = LabelCells(columns, table.names, request.options)
            request.on_read(Reading(source, columns.to_dict()))
            if count > SAMPLED_ROWS:
                warn_of_leftovers(table, columns, new, request)
        if count <= SAMPLED_ROWS:
            watched.append(fields)
            if count == SAMPLED_ROWS:
                _look_back(table, watched, columns, request)
        cell, left_out = labels.of(where, fields) if request.labelled else (None, "")
        read = {
            name: _document(where, fields[name], request) for name in linked if fields.get(name)
        }
        text = _text(
            where, {**fields, **{n: read[n].text for n in read}} if read else fields, columns
        )
        left_out = left_out or max((row.left_out for row in read.values()), default="")
        identifier = _id(fields.get(columns.id or "id", fields.get(linked[0]) if linked else None))
        if request.labelled and CUT in text:
            left_out = left_out or _WAS_CUT
        original = _original(fields) if request.whole else None
        yield Row(where, text, cell, identifier, original, left_out)
    if len(watched) < SAMPLED_ROWS:
        _look_back(table, watched, columns, request)


def _from_tool(items: Items, source: str, request: Request) -> tuple[Items, Request]:
    first = list(islice(items, 1))
    items = chain(first, items)
    if first and label_studio.is_task(first[0][1]):
        return label_studio.flatten(items, source, request)
    if first and request.labelled and prodigy.is_answered(first[0][1]):
        return prodigy.accepted(items, source, request)
    return items, request


def _with_nested(items: Items, request: Request) -> Items:
    """Gives each record a key for each dotted path that a flag or a model names."""
    options, before = request.options, request.remembered
    names = [*(options.text_columns or before.text), *(options.indicator_columns or before.labels)]
    names += [*re.split("[,>]", options.label_column or ""), options.id_column or before.id or ""]
    paths = [name for name in names if "." in name]
    for where, fields in items:
        nested = (p for p in paths if isinstance(fields.get(p.partition(".")[0]), dict | list))
        found = {path: value for path in nested if (value := at_path(fields, path)) is not None}
        yield where, KeptFields({**fields, **found}, _original(fields)) if found else fields


def _document_columns(table: Header, columns: Columns, request: Request) -> list[str]:
    """Returns the text columns whose cells are the paths of documents."""
    if request.options.literal_texts:
        return []
    found = [name for name in columns.text if names_documents(table.values(name), request.folder)]
    cells = [cell for name in columns.text for cell in table.values(name)]
    if not found and cells and all(map(is_document_name, cells)):
        raise InputError(
            f"{table.where}: the texts name documents, such as {cells[0]!r}, but none lies under "
            "the table's own folder. To read the names themselves, pass --literal_texts."
        )
    return found


def _document(where: str, cell: object, request: Request) -> Row:
    if "\0" in str(cell) or not (path := named_document(str(cell), request.folder)):
        raise InputError(f"{where}: {str(cell)[:80]!r} is not under the table's own folder.")
    return document_row(path, request)


def _first_columns(
    head: list[tuple[str, Fields]],
    items: Items,
    request: Request,
    header: tuple[str, Sequence[str]] | None,
) -> tuple[Header, Columns]:
    """JSON records may omit their labels, so this reads on, into `head`, until one has some."""
    where, given = header or (head[0][0], ())
    sample = [fields for _, fields in head]
    names = dict.fromkeys(chain(given, *sample))
    if not header and request.labelled and not _has_labels(where, [*names], sample, request):
        for item in islice(items, _SEARCHED_RECORDS):
            head.append(item)
            if not item[1].keys() <= names.keys() and len(names) < _TRACKED_KEYS:
                sample.append(item[1])
                names |= dict.fromkeys(item[1])
                if _has_labels(where, [*names], sample, request):
                    break
    table = Header(where, [*names], sample)
    return table, _checked_columns(table, request, Columns())


def _has_labels(where: str, names: list[str], sample: list[Fields], request: Request) -> bool:
    try:
        return bool(find_columns(Header(where, names, sample), request).labels)
    except InputError:  # If no later record settles it, the same error is raised again.
        return False


def _checked_columns(table: Header, request: Request, before: Columns) -> Columns:
    columns = find_columns(table, request)
    if request.labelled and not columns.labels:
        advice = "Name it with --label_column, or name 0/1 columns with --indicator_columns."
        raise table.error("no label column", advice)
    if not set(before.labels) <= set(columns.labels):
        raise table.ambiguous([*before.labels[:3], *columns.labels[:3]], "label_column")
    return columns


def _look_back(table: Header, watched: list[Fields], columns: Columns, request: Request) -> None:
    warn_of_leftovers(Header(table.where, table.names, watched), columns, table.names, request)


def _text(where: str, fields: Fields, columns: Columns) -> str:
    parts = []
    for name in columns.text:
        value = fields.get(name)
        if isinstance(value, Uncomputed):
            raise InputError(f"{where}: {name!r} {value.cause}.")
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            value = " ".join(value)
        elif isinstance(value, list | dict | bytes):
            table = Header(where, [*fields], [fields])
            raise table.error(f"{name!r} is not text", "Name the text with --text_columns.")
        if value is not None and (part := str(value).strip()):
            parts.append(part)
    if not parts and not any(name in fields for name in columns.text):
        raise InputError(f"{where}: {columns.text[-1]!r} is missing. Add it or set --text_columns.")
    return "\n".join(parts)


def _original(fields: Fields) -> Original:
    return fields.original if isinstance(fields, KeptFields) else Original(fields)


def _id(value: object) -> RecordId:
    if isinstance(value, WrittenFloat):
        return float(value)
    if isinstance(value, str):
        return value or None
    return value if value is None or isinstance(value, int | float) else str(value)
