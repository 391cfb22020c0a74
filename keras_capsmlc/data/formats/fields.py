"""Turns a table's records, which have named columns or JSON keys, into rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from more_itertools import spy

from keras_capsmlc.data import documents, record
from keras_capsmlc.data.columns import own_columns as ours
from keras_capsmlc.data.columns import usual_names as usual
from keras_capsmlc.data.columns.header import SAMPLED_ROWS, Header, at_path, filled
from keras_capsmlc.data.columns.own_columns import PREDICTED, piped
from keras_capsmlc.data.columns.roles import check_columns, find_columns, split_of
from keras_capsmlc.data.columns.usual_names import TEXT, TITLE, is_among, is_annotator
from keras_capsmlc.data.formats import annotations as tools
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.read_options import EACH, JOIN, Columns, ReadContext, Reading, ReadOptions
from keras_capsmlc.data.record import Fields, Items, RecordId, Row, Shown, Table, check_cell
from keras_capsmlc.errors import InputError

_UNREVIEWED = (
    "nobody has reviewed them. Correct 'predicted_labels', or write yes under 'reviewed', or pass "
    "--trust_unreviewed"
)
_SEVERAL_LABELS = re.compile(r"[|;\n]|^[\[({<'\"]|\(['\"\[]|^__label__")
# Where a record is, its fields as they are read, and its cells as they came.
_Item = tuple[str, Fields, Fields]

_WAS_CUT = "their texts were cut to fit a workbook. Tag long texts into .csv, .jsonl or .parquet"
_EURLEX_SECTIONS = ("title", "header", "recitals", "main_body", "attachments")
# Chinese and Japanese have no spaces between their words.
_PHRASE = re.compile(r"\S\s+\S|[\u3040-\u9fff]{5}")
_TRACKED_KEYS = 1000
_SEARCHED_RECORDS = 50_000


def read_table(table: Table, context: ReadContext) -> Iterator[Row]:
    """Yields a row for each record."""
    records, context = tools.flattened(table.records, table.name, context)
    options, before = context.options, context.remembered
    named = [*(options.text_columns or before.text), *(options.indicator_columns or before.labels)]
    named += [*re.split("[,>]", options.label_column or ""), options.id_column or before.id or ""]
    paths = [name for name in [*named, *(options.split_columns or before.splits)] if "." in name]
    if options.text_lists == EACH:
        records = _each_item(records, options.text_columns or before.text)
    items = ((where, _as_read(cells, paths, context), cells) for where, cells in records)
    first, rows = spy(_rows(items, table, context))
    who = next((name for row in first for name in row.columns.ignored if is_annotator(name)), None)
    if who and context.labelled and PREDICTED not in first[0].columns.labels:
        rows = tools.once_each(rows, lambda row: str(row.cells.get(who)), context)
    yield from rows


def _each_item(records: Items, names: Sequence[str]) -> Items:
    for where, cells in records:
        name = next((name for name in names if type(at_path(cells, name)) is list), None)
        each = [{**cells, name: item} for item in at_path(cells, name)] if name else [cells]
        yield from ((where, own) for own in each)


def _as_read(cells: Fields, paths: list[str], context: ReadContext) -> Fields:
    """Adds a key for each dotted path, and for a text that a corpus's own layout cuts up."""
    nested = (path for path in paths if isinstance(cells.get(path.split(".")[0]), dict | list))
    found = {path: value for path in nested if (value := at_path(cells, path)) is not None}
    if context.options.text_columns:
        return {**cells, **found}
    if "celex_id" in cells and "main_body" in cells:
        sections = (cells.get(name) for name in _EURLEX_SECTIONS)
        parts = [x for part in sections for x in (part if isinstance(part, list) else [part]) if x]
        found |= {"id": cells["celex_id"], "text": "\n".join(map(str, parts))}
        found |= {"labels": cells["concepts"]} if "concepts" in cells else {}
        cells = {key: cells[key] for key in cells if key not in _EURLEX_SECTIONS}
    elif isinstance(inner := cells.get("metadata"), dict):  # Annif may have all the words there.
        parts = [inner[key] for key in inner if is_among(key, TITLE + TEXT) and inner[key]]
        if parts and not any(cells[key] for key in cells if is_among(key, TITLE + TEXT)):
            found["text"] = "\n".join(map(str, parts))
    return {**cells, **found} if found else cells


def _rows(items: Iterator[_Item], table: Table, context: ReadContext) -> Iterator[Row]:
    if not (head := list(islice(items, SAMPLED_ROWS))):
        return
    header, columns = _first_columns(head, items, table, context)
    linked, known = documents.linked_columns(header, columns, context), set[str]()
    reviews = []
    for where, fields, cells in chain(head, items):
        # The sample may have lacked an optional key, such as a title.
        if not known or (not known.issuperset(fields) and len(known) < _TRACKED_KEYS):
            if late := [name for name in fields if name not in header.names]:
                header = Header(where, [*header.names, *late], [*header.sample, fields])
                before, columns = columns.labels, find_columns(header, context)
                if not {*before} <= {*columns.labels}:
                    raise header.ambiguous([*before[:3], *columns.labels[:3]], "label_column")
            labels, known = _LabelCells(columns, header.names, context.options), {*header.names}
            reviews.append(labels.review)
            context.on_read(Reading(table.name, columns.to_dict()))
            check_columns(header, columns, late, context)
        cell, left_out = labels.of(where, fields) if context.labelled else (None, "")
        identifier = _id(fields.get(columns.id or "id", fields.get(linked[0]) if linked else None))
        if linked:
            fields, unread = documents.with_linked(where, fields, linked, context)
            left_out = left_out or unread
        text = _text(where, fields, columns, context.options)
        if context.labelled and ours.CUT in text:
            left_out = left_out or _WAS_CUT
        split = split_of(where, fields, columns.splits) if columns.splits else ""
        yield Row(where, text, cell, identifier, left_out, cells, table, columns, split)
    for review in reviews:
        review.finish()


def _first_columns(
    head: list[_Item], items: Iterator[_Item], table: Table, context: ReadContext
) -> tuple[Header, Columns]:
    """JSON records may omit their labels, so this reads on, into `head`, until one has some."""
    where, sample = table.where or head[0][0], [fields for _, fields, _ in head]
    header = Header(where, [*(names := dict.fromkeys(chain(table.header, *sample)))], sample)
    with suppress(InputError):
        return header, find_columns(header, context)
    head += islice(items, _SEARCHED_RECORDS if context.labelled and not table.header else 0)
    late = {key: fields for _, fields, _ in head for key in fields if key not in names}
    late = dict(islice(late.items(), _TRACKED_KEYS))
    header = Header(where, [*header.names, *late], [*sample, *late.values()])
    return header, find_columns(header, context)


def _text(where: str, fields: Fields, columns: Columns, options: ReadOptions) -> str:
    parts = []
    for name in columns.text:
        if isinstance(value := fields.get(name), Shown):
            check_cell(value, f"{where}: {name!r}", is_label=False)
        elif isinstance(value, list) and all(isinstance(part, str) for part in value):
            phrases = [*filter(_PHRASE.search, value)]  # A list of words is one text.
            if options.text_lists != JOIN and 1 < len(value) <= 3 * len(phrases):
                raise InputError(
                    f"{where}: {name!r} lists {listed(phrases, 2)}. If they are one text, pass "
                    f"--text_lists=join, and otherwise --text_lists=each --text_columns={name!r}."
                )
            value = " ".join(value)
        elif isinstance(value, list | dict | bytes):
            header = Header(where, [*fields], [fields])
            raise header.error(f"{name!r} is not text", "Name the text with --text_columns.")
        if value is not None and (part := str(value).strip()):
            parts.append(part)
    if not parts and not any(name in fields for name in columns.text):
        raise InputError(f"{where}: {columns.text[-1]!r} is missing. Add it or set --text_columns.")
    return "\n".join(parts)


def _id(value: object) -> RecordId:
    if isinstance(value, Shown) and isinstance(value.value, float) and not value.number_format:
        return int(value) if value.isdecimal() else value.value if value else None
    return value if value is None or isinstance(value, int | float) else str(value).strip() or None


class _LabelCells:
    """Knows the label columns of one table, among all of its `names`."""

    def __init__(self, columns: Columns, names: Sequence[str], options: ReadOptions) -> None:
        self._columns, self.review = columns, ours.Review(names)
        self._own = [name for name in columns.labels if name != PREDICTED]
        # With nothing else of ours beside it, a column that the user names is their own.
        is_named = options.label_column and ours.own_output(names) == {PREDICTED}
        self._trusts = options.trust_unreviewed or is_named
        self._is_export = bool(usual.bookkeeping(names))
        # In a column of a series, a comma is part of the label.
        series = (x for x in self._own if usual.NUMBERED_LABEL.fullmatch(usual.plain_name(x)))
        self._single = {*series, *(x for x in self._own if self._is_export or usual.is_unnamed(x))}
        self._is_settled = bool(options.label_column)

    def of(self, where: str, fields: Fields) -> tuple[object, str]:
        """Returns a record's labels, and why it is left out, if it is.

        A correction comes first, then the file's own labels, then a guess that was reviewed.
        """
        for name in self._columns.labels:
            if isinstance(value := fields.get(name), Shown):
                check_cell(value, f"{where}: {name!r}")
        cell = self._own_cell(fields)
        if self._is_export and not (cell or filled([fields.get("annotation_id")])):
            return None, "they are tasks with no annotation yet"
        if PREDICTED not in self._columns.labels:
            return cell, ""
        guess, is_done = fields.get(PREDICTED), self.review.is_done(fields, where)
        has_own = any(each != "[]" for each in filled(fields.get(name) for name in self._own))
        shows_corrections = ours.GUESSED in self.review.columns
        if has_own and not self.review.is_corrected(fields):
            may_be_meant = piped(guess) and (is_done or not shows_corrections)
            if may_be_meant and not self._is_settled and {*piped(cell)} != {*piped(guess)}:
                raise InputError(
                    f"{where}: {PREDICTED!r} may be approved or corrected, but {listed(self._own)} "
                    "differs. Make them agree, or choose one or both with --label_column."
                )
            return cell, ""
        if not (is_done or self._trusts or shows_corrections):
            raise InputError(
                f"{where}: with no column {ours.GUESSED!r}, corrected rows look like unchecked "
                "ones. Put it back, keep only the reviewed rows, or pass --trust_unreviewed."
            )
        if not (is_done or self._trusts):
            return None, _UNREVIEWED
        # The file's own labels may have another separator than ours.
        return piped(guess) if self._own and "|" in str(guess) else guess, ""

    def _own_cell(self, fields: Fields) -> object:
        if self._columns.indicators:
            return record.Marks({name: fields.get(name) for name in self._own})
        cells = record.Cells()
        for name in self._own:
            value = fields.get(name)
            is_class = isinstance(value, Shown) and type(value.value) is int
            is_single = name in self._single or isinstance(value, record.Repeated) or is_class
            for cell in filled([value]):  # A list keeps a name with a comma from being split.
                is_name = isinstance(cell, str) and "," in cell and not _SEVERAL_LABELS.search(cell)
                cells.append([cell] if is_single and is_name else cell)
        if self._columns.levels:
            names = filled(map(fields.get, self._own))
            # With several labels in a cell, nothing says which is below which.
            if not any(isinstance(n, list | dict) or _SEVERAL_LABELS.search(str(n)) for n in names):
                return record.Levels(map(str, names))
        return cells[0] if len(cells) == 1 else cells
