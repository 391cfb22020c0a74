"""Columns that say which rows are for training, for validation and for the test."""

import re

from keras_capsmlc.data.columns.header import Header, at_path, filled
from keras_capsmlc.data.columns.usual_names import USUAL, plain_name
from keras_capsmlc.data.columns.written_lists import as_mark
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.record import Fields
from keras_capsmlc.data.request import NONE, Request
from keras_capsmlc.errors import InputError

_COLUMN = re.compile(r"(?i)(^|\.)split$|\bml_use$")  # The last is Vertex AI's.
_SPLIT = re.compile(
    "(?:is|in|for)?(?:(?P<train>train)|(?P<validation>val(?:id(?:at(?:e|ion))?)?|dev(?:elopment)?"
    "|eval)|(?P<test>test|h[eo]ldout))(?:ing)?(?:set|split|data)?"
)


def take_splits(header: Header, request: Request) -> list[str]:
    """Takes a column called `split`, and asks about any other that may be one."""
    if given := request.options.split_columns:
        return [] if given == (NONE,) else header.take_given("split_columns", given)
    names, before = [*header.free, *header.nested], request.remembered
    sure = [name for name in names if _COLUMN.search(name.strip())]
    if known := header.take_remembered(before.splits) or header.take(sure):
        return known
    settled = header.matching([*before.labels, *before.ignored])
    if found := [name for name in names if name not in settled and _may_split(header, name)]:
        advice = f"If so, pass --split_columns={','.join(found)!r}, or else --split_columns=none."
        raise header.error(f"{listed(found)} may say which rows are not for training", advice)
    return []


def _may_split(header: Header, name: str) -> bool:
    found = [*map(_named, filled(at_path(row, name) for row in header.sample))]
    if {"train", "test"} & {*found} and found.count(None) * 2 < len(found):
        return plain_name(name) not in USUAL
    return bool(_named(name)) and header.marks(name)


def _named(cell: object) -> str | None:
    match = isinstance(cell, str) and len(cell) < 30 and _SPLIT.fullmatch(plain_name(cell))
    return match.lastgroup if match else None


def split_of(where: str, fields: Fields, names: tuple[str, ...]) -> str:
    """Returns a row's split, which a cell names, or the name of a 0/1 column that marks it."""
    marks = {name: as_mark(at_path(fields, name)) for name in names}
    cells = {name: at_path(fields, name) for name in names if marks[name] is not False}
    found = {_named(name if marks[name] else cell) for name, cell in cells.items()}
    if None in found or len(found) > 1:
        raise InputError(
            f"{where}: expected one of train, validation and test, found {cells!r:.80}. Correct "
            f"it or, to read every row, pass --split_columns={NONE}."
        )
    return next(iter(found), None) or ("test" if "train" in map(_named, names) else "train")
