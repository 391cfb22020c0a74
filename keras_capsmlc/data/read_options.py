"""What a reader is asked for, and what it says of how it read a file."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from keras_capsmlc.data.notices import listed
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

INPUT_FORMATS = (
    "csv", "tsv", "json", "jsonl", "xlsx", "parquet",
    "fasttext", "libmultilabel", "annif", "blurbs", "lines",
)  # fmt: skip
VOCABULARY_ROLES = (
    "label", "name", "synonyms", "description", "parent", "related", "deprecated", "replaced_by",
)  # fmt: skip
Roles = Mapping[str, Any]
NONE = "none"
STANDARD = "standard"
JOIN, EACH = "join", "each"
_CHOICES = {"quoting": (NONE, STANDARD), "input_format": INPUT_FORMATS, "text_lists": (JOIN, EACH)}
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n", "\\n": "\n"}


def _option(help: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is left as `None` is found from the file itself.

    Each field is also a command-line flag.

    Example:

    >>> ReadOptions(text_columns=("Title", "Summary"), separator="tab").separator
    '\\t'
    """

    text_columns: tuple[str, ...] | None = _option(
        "The columns or JSON keys that hold the text. Several are joined, in this order."
    )
    label_column: str | None = _option(
        "The column or JSON key that holds the labels. 'a,b' names several, and 'a>b' levels."
    )
    indicator_columns: tuple[str, ...] | None = _option(
        "The columns that each stand for one label, and hold 0 or 1."
    )
    id_column: str | None = _option("The column or JSON key that identifies a record.")
    separator: str | None = _option("The character between columns, or 'tab'.")
    label_separator: str | None = _option(
        "What stands between the labels in a cell, or 'space', 'newline' or 'none'."
    )
    path_separator: str | None = _option(
        "What stands between parent and child in a label, or 'none'. The default is ' > '."
    )
    quoting: str | None = _option(
        "'none' reads quotation marks in CSV and TSV as plain text, and 'standard' as quoting."
    )
    sheet: str | None = _option("The sheet to read from a workbook.")
    encoding: str | None = _option("The encoding of text files, such as cp1252. Default: UTF-8.")
    input_format: str | None = _option(f"The input's format: {', '.join(INPUT_FORMATS)}.")
    language: str | None = _option("The language of the labels' names to show, such as en.")
    trust_unreviewed: bool = _option(
        "Take a tagged file's labels as true even where nobody has reviewed them.", False
    )
    columns: tuple[str, ...] | None = _option(
        "The names of the columns, in order, for a table of texts that has no header."
    )
    vocabulary_columns: tuple[str, ...] | None = _option(
        "What a vocabulary's columns hold, as in label=CODE,name=HEADING,parent=UP. For one with "
        "no header, the roles in order, as in name,label."
    )
    literal_texts: bool = _option("Take a text that is a document's path as it stands.", False)
    split_columns: tuple[str, ...] | None = _option(
        "The column that says train, validation or test, or 0/1 columns such as is_test, or 'none'."
    )
    text_lists: str | None = _option("Where a text is a list, 'join' its items or read 'each'.")
    no_label: str | None = _option("What is written for no label, such as NA, or 'none'.")
    skip_above_header: bool = _option("Leave out what looks like records above a header.", False)
    skip_disputed: bool = _option("Leave out the texts whose annotators are tied.", False)

    def __post_init__(self) -> None:
        for name in (name for name in vars(self) if name.endswith("columns")):
            value = getattr(self, name)
            if isinstance(value, str) and name not in ("text_columns", "indicator_columns"):
                value = value.split(",")
            columns = (value,) if isinstance(value, str) else tuple(value or ())
            object.__setattr__(self, name, columns or None)
        for name in ("separator", "label_separator", "path_separator"):
            value = getattr(self, name)
            object.__setattr__(self, name, _SPELLED.get(value, value) or None)
        if self.separator and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise _expected("one character, or 'tab'", "separator", self.separator)
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise _expected(f"one of {', '.join(choices)}", name, getattr(self, name))
        for role, equals, _ in (each.partition("=") for each in self.vocabulary_columns or ()):
            if role not in VOCABULARY_ROLES and (role or equals):
                roles = ", ".join(VOCABULARY_ROLES)
                raise _expected(f"roles among {roles}", "vocabulary_columns", role)
        if self.label_column and self.indicator_columns:
            raise InputError("Pass --label_column or --indicator_columns, not both.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise _expected("an encoding such as cp1252", "encoding", self.encoding) from None


DEFAULT_OPTIONS = ReadOptions()


def _expected(what: str, flag: str, value: object) -> InputError:
    return InputError(f"Expected {what}. Received: --{flag}={value!r}")


class Columns(NamedTuple):
    """The roles of a table's columns, or of JSON keys.

    Args:
        text: The columns that are joined into the text.
        labels: The columns that give the labels.
        id: The column that identifies a record.
        ignored: All the others.
        indicators: Whether each label column is named after a label, and holds 0 or 1.
        levels: Whether the label columns are the levels of a hierarchy, from the top down.
        splits: The columns that say which split a record is in.
    """

    text: Sequence[str] = ()
    labels: Sequence[str] = ()
    id: str | None = None
    ignored: Sequence[str] = ()
    indicators: bool = False
    levels: bool = False
    splits: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        """Returns the roles for JSON. Those after `ignored` appear only where they hold."""
        roles = {"text": [*self.text], "labels": [*self.labels], "id": self.id}
        rare = {"indicators": self.indicators, "levels": self.levels, "splits": [*self.splits]}
        return roles | {"ignored": [*self.ignored]} | {key: rare[key] for key in rare if rare[key]}

    @classmethod
    def from_dict(cls, roles: Roles | None) -> "Columns":
        """Undoes `to_dict`. What `roles` lacks is left empty."""
        found = cls(**{role: roles[role] for role in cls._fields if roles and roles.get(role)})
        for names in (found.text, found.labels, found.ignored, found.splits, [found.id or ""]):
            if type(names) not in (list, tuple) or not all(isinstance(x, str) for x in names):
                raise InputError(
                    f"Expected lists of column names. Received: columns={roles!r:.200}"
                )
        return found


@dataclass(frozen=True)
class Reading:
    """How one file was read. `str` gives it as a sentence.

    Args:
        source: The file's name, with the sheet's if it is a workbook.
        columns: For a table, `{"text": [...], "labels": [...], "id": ..., "ignored": [...]}`.
        layout: For any other file, its layout in words.

    Example:

    >>> print(Reading("a.csv", {"text": ["title"], "labels": ["tags"], "ignored": ["year"]}))
    a.csv: text from 'title'; labels from 'tags'; ignored 'year'.
    """

    source: str
    columns: dict[str, Any] | None = None
    layout: str = ""

    def __str__(self) -> str:
        if self.columns is None:
            return printable(f"{self.source}: read as {self.layout}.")
        found = Columns.from_dict(self.columns)
        kind = "the 0/1 columns " if found.indicators else "the levels " if found.levels else ""
        parts = {
            "text from ": found.text,
            f"labels from {kind}": found.labels,
            "id from ": [found.id] if found.id else [],
            "splits from ": found.splits,
            "ignored ": found.ignored,
        }
        said = "; ".join(role + listed(names, 12) for role, names in parts.items() if names)
        return printable(f"{self.source}: {said}.")


OnRead = Callable[[Reading], object]


@dataclass(frozen=True)
class ReadContext:
    """What every format's reader is given beside the file.

    Args:
        options: The user's choices, which come first.
        labelled: Whether labels are wanted.
        remembered: The columns that a model was trained on, which come before the usual names.
        on_read: Is told how the file is read, as soon as that is known.
        folder: The one that the file lies in, under which its cells may name documents.
        readings: How each file was read so far.
    """

    options: ReadOptions
    labelled: bool = True
    remembered: Columns = Columns()
    on_read: OnRead = lambda reading: None
    folder: Path | None = None
    readings: dict[str, Reading] = field(default_factory=dict)

    @classmethod
    def of(
        cls, options: ReadOptions, labelled: bool, columns: Roles | None, on_read: OnRead | None
    ) -> "ReadContext":
        """Tells `on_read` only of the readings that take a role from somewhere new."""
        said, readings = set(), {}

        def tell(reading: Reading) -> None:
            readings[reading.source], found = reading, Columns.from_dict(reading.columns)
            key = tuple(found.text), tuple(found.labels), found.id, reading.layout
            if on_read and key not in said:
                said.add(key)
                on_read(reading)

        return cls(options, labelled, Columns.from_dict(columns), tell, readings=readings)

    @property
    def guesses_labels(self) -> bool:
        """Whether labels are wanted, and no flag says where they are."""
        return self.labelled and not (self.options.label_column or self.options.indicator_columns)

    def with_labels_in(self, name: str) -> "ReadContext":
        """Returns this context for a tool's format, whose labels are known to be under `name`."""
        columns = self.remembered._replace(labels=(name,), indicators=False, levels=False)
        return replace(self, remembered=columns)
