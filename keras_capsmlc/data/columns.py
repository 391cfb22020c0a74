"""Finds the text, the labels and the id among named columns or JSON keys."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from keras_capsmlc.data.labels import as_mark
from keras_capsmlc.data.options import ReadOptions
from keras_capsmlc.data.record import RecordId, Row
from keras_capsmlc.errors import InputError

Fields = Mapping[str, Any]

_SAMPLED_ROWS = 200
_TRACKED_KEYS = 1000


def _tiers(*tiers: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(tier.split()) for tier in tiers)


# A name in an earlier tier wins. Two names in one tier are ambiguous.
_TEXT = _tiers(
    "text texts",
    "abstract article blurb body commenttext content description document fulltext message "
    "plot question review reviewtext sentence synopsis tweet beschreibung inhalt texte texto",
    "comment summary doc input",
)
_TITLE = _tiers("title headline titel titre", "subject")
_LABELS = _tiers(
    "labels label",
    "categories category cats classes class genres genre labelnames subjects tags tag targets "
    "target topics topic kategorie kategorien catégorie catégories categoría categorías",
    "keywords intents intent emotions terms",
)
_ID = _tiers("id", "docid documentid textid recordid uid uuid")
_INDEX = re.compile(r"(|index|unnamed\d+|indexlevel\d+)")
_NUMBERED_LABEL = re.compile(r"(label|tag|category|topic|genre)\d+")


class WrittenFloat(str):
    """A JSON number in its own spelling, so that the label `1.10` does not become `1.1`."""


@dataclass(frozen=True)
class Columns:
    """Which columns hold what. `indicators` are named after a label and hold 0 or 1."""

    text: Sequence[str]
    labels: Sequence[str]
    indicators: Sequence[str]
    id: str | None


def plain_name(name: str) -> str:
    """Returns a column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def header_score(cells: Iterable[str], options: ReadOptions) -> int:
    """Counts how many of text, labels and id the cells name, from 0 to 3."""
    names = {plain_name(cell) for cell in cells if len(cell) < 200} - {""}
    roles = [
        (_TEXT + _TITLE, options.text_columns or ()),
        (_LABELS, options.indicator_columns or [options.label_column or ""]),
        (_ID, [options.id_column or ""]),
    ]
    return sum(
        not names.isdisjoint(chain(*tiers, map(plain_name, given))) for tiers, given in roles
    )


def rows_from_fields(
    items: Iterable[tuple[str, Fields]],
    options: ReadOptions,
    labelled: bool,
    header: tuple[str, Sequence[str]] | None = None,
) -> Iterator[Row]:
    """Turns `(where, {column: value})` items into rows.

    Args:
        items: The records of one file.
        options: The user's choice of columns.
        labelled: Whether labels are wanted.
        header: Where the column names are, and the names. The default is the first items' keys.
    """
    items = iter(items)
    head = list(islice(items, _SAMPLED_ROWS if labelled else 1))
    if not head:
        return
    sample = [fields for _, fields in head]
    where, names = header or (head[0][0], list(dict.fromkeys(chain.from_iterable(sample))))
    columns = _Finder(where, names, options).find(sample, labelled)
    known = set(names)
    for where, fields in chain(head, items):
        # The sample may have lacked an optional key, such as a title.
        if header is None and not known.issuperset(fields) and len(known) < _TRACKED_KEYS:
            names = list(dict.fromkeys([*names, *fields]))
            known = set(names)
            columns = _Finder(where, names, options).find([*sample, fields], labelled)
        labels = _labels(where, fields, columns) if labelled else None
        yield Row(where, _text(where, fields, columns), labels, _id(fields.get(columns.id or "id")))


class _Finder:
    """Picks columns from one header, by the user's options or else by their usual names."""

    def __init__(self, where: str, names: Sequence[str], options: ReadOptions) -> None:
        self._where, self._names, self._options = where, names, options
        self._free = [name for name in names if not _INDEX.fullmatch(plain_name(name))]

    def find(self, sample: Sequence[Fields], labelled: bool) -> Columns:
        options = self._options
        text = self._given("text_columns", options.text_columns or ())
        ids = self._given("id_column", [options.id_column] if options.id_column else [])
        labels, indicators = [], []
        if labelled:
            given = [options.label_column] if options.label_column else []
            labels = self._given("label_column", given)
            indicators = self._given("indicator_columns", options.indicator_columns or ())
        ids = ids or self._usual(_ID, "id_column")
        marked = [name for name in self._free if _holds_marks(name, sample)] if labelled else []
        if not text:
            # In a table of indicators, `question` or `review` may be a label's name.
            words = {name for name in marked if any(row.get(name) in (1, "1") for row in sample)}
            text = self._usual(_TEXT, "text_columns", words)
            if not text or plain_name(text[0]) not in _TEXT[0]:
                text = self._usual(_TITLE, "text_columns", words) + text
        if labelled and not labels and not indicators:
            labels, indicators = self._usual_labels([name for name in marked if name in self._free])
        if not text:
            text = self._last_column(labelled)
        # One 0/1 column is more likely a flag than the labels, if another column could be those.
        is_doubtful = len(indicators) == 1 and not options.indicator_columns and self._free
        if labelled and not labels and (not indicators or is_doubtful):
            advice = "Name it with --label_column, or name 0/1 columns with --indicator_columns."
            raise self._error("no label column", advice)
        for name in chain(text, labels, indicators, ids):
            if self._names.count(name) > 1:
                raise self._error(f"two columns are called {name!r}", "Rename one of them.")
        return Columns(text, labels, indicators, ids[0] if ids else None)

    def _given(self, flag: str, wanted: Sequence[str]) -> list[str]:
        found = []
        for name in wanted:
            similar = [other for other in self._names if plain_name(other) == plain_name(name)]
            if name not in self._names and len(similar) != 1:
                raise self._error(f"no column called {name!r}", f"Check --{flag}.")
            found.append(name if name in self._names else similar[0])
        return self._take(found)

    def _usual(
        self, tiers: Sequence[frozenset[str]], flag: str, exclude: Iterable[str] = ()
    ) -> list[str]:
        names = [name for name in dict.fromkeys(self._free) if name not in exclude]
        for tier in tiers:
            found = [name for name in names if plain_name(name) in tier]
            if len(found) > 1:
                cause = f"{' and '.join(map(repr, found))} could each be the column to read"
                raise self._error(cause, f"Choose with --{flag}.")
            if found:
                return self._take(found)
        return []

    def _usual_labels(self, marked: list[str]) -> tuple[list[str], list[str]]:
        labels = self._usual(_LABELS[:1], "label_column") or self._usual(
            _LABELS[1:], "label_column", marked if len(marked) > 1 else ()
        )
        numbered = [name for name in self._free if _NUMBERED_LABEL.fullmatch(plain_name(name))]
        labels += self._take([name for name in numbered if name not in marked])
        return (labels, []) if labels else ([], self._take(marked))

    def _last_column(self, labelled: bool) -> list[str]:
        found_others = len(self._free) < len(self._names)
        if not labelled:
            self._free = [name for name in self._free if not header_score([name], self._options)]
            found_others = len(self._free) < len(self._names)
        # With no name recognised, the supposed header may be the first record.
        if len(self._free) != 1 or not found_others:
            advice = "Name it with --text_columns or, if the file has no header, add one."
            raise self._error("no text column", advice)
        return self._free

    def _take(self, names: list[str]) -> list[str]:
        taken = set(names)
        self._free = [name for name in self._free if name not in taken]
        return names

    def _error(self, cause: str, advice: str) -> InputError:
        shown = ", ".join(repr(name[:40]) for name in self._names[:20])
        more = ", ..." if len(self._names) > 20 else ""
        return InputError(f"{self._where}: {cause}. The columns are {shown}{more}. {advice}")


def _holds_marks(name: str, sample: Sequence[Fields]) -> bool:
    """Goes by the majority, so that a stray value is reported and its label is not lost."""
    marks = [as_mark(row.get(name)) for row in sample if row.get(name) not in (None, "")]
    if not marks:
        return len(sample) >= _SAMPLED_ROWS  # A rare label may first be marked further down.
    return marks.count(None) * 2 < len(marks)


def _text(where: str, fields: Fields, columns: Columns) -> str:
    parts = []
    for name in columns.text:
        value = fields.get(name)
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            value = " ".join(value)
        elif isinstance(value, list | dict | bytes):
            raise InputError(f"{where}: {name!r} is not text. Name the text with --text_columns.")
        if value is not None and (part := str(value).strip()):
            parts.append(part)
    if not parts and not any(name in fields for name in columns.text):
        raise InputError(f"{where}: {columns.text[-1]!r} is missing. Add it or set --text_columns.")
    return "\n".join(parts)


def _labels(where: str, fields: Fields, columns: Columns) -> object:
    if columns.indicators:
        return {name: fields.get(name) for name in columns.indicators}
    if len(columns.labels) > 1:
        return [fields.get(name) for name in columns.labels]
    if columns.labels[0] not in fields:
        raise InputError(
            f"{where}: {columns.labels[0]!r} is missing. Add it, empty for a text with no labels, "
            "or set --label_column."
        )
    return fields[columns.labels[0]]


def _id(value: object) -> RecordId:
    if isinstance(value, WrittenFloat):
        return float(value)
    if isinstance(value, str):
        return value or None
    return value if value is None or isinstance(value, int | float) else str(value)
