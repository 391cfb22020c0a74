"""The settings that settle how an ambiguous file is read."""

import io
from dataclasses import dataclass, field
from typing import Any

from keras_capsmlc.errors import InputError

INPUT_FORMATS = (
    "csv", "tsv", "json", "jsonl", "xlsx", "parquet",
    "fasttext", "libmultilabel", "annif", "blurbs", "lines",
)  # fmt: skip
NONE = "none"
STANDARD = "standard"
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n", "\\n": "\n"}


def _option(help: str) -> Any:
    return field(default=None, metadata={"help": help})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is left as `None` is found from the file itself.

    Each field is also a command-line flag, described by its `metadata["help"]`.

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
    language: str | None = _option("The language of the labels' names to read, such as en.")

    def __post_init__(self) -> None:
        for name in ("text_columns", "indicator_columns"):
            value = getattr(self, name)
            columns = (value,) if isinstance(value, str) else tuple(value or ())
            object.__setattr__(self, name, columns or None)
        for name in ("separator", "label_separator", "path_separator"):
            value = getattr(self, name)
            object.__setattr__(self, name, _SPELLED.get(value, value) or None)
        if self.separator and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise _expected("one character, or 'tab'", "separator", self.separator)
        if self.quoting not in (None, NONE, STANDARD):
            raise _expected("'none', 'standard', or no value", "quoting", self.quoting)
        if self.input_format not in (None, *INPUT_FORMATS):
            raise _expected(f"one of {', '.join(INPUT_FORMATS)}", "input_format", self.input_format)
        if self.label_column and self.indicator_columns:
            raise InputError("Pass --label_column or --indicator_columns, not both.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise _expected("an encoding such as cp1252", "encoding", self.encoding) from None


DEFAULT_OPTIONS = ReadOptions()


def _expected(what: str, flag: str, value: object) -> InputError:
    return InputError(f"Expected {what}. Received: --{flag}={value!r}")
