"""Writes predictions for a person, a program or a spreadsheet."""

import csv
import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TextIO

from keras_capsmlc.data.columns.own_columns import guarded
from keras_capsmlc.data.record import Record
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import UNSAFE, beside, printable

_Scores = Mapping[str, float]
Prediction = (
    tuple[Record, Sequence[str], _Scores] | tuple[Record, Sequence[str], _Scores, Mapping[str, Any]]
)

OUTPUT_FORMATS = ("table", "jsonl", "csv")
_SHOWN_CHARACTERS = 96
_DIGITS = 6


def write_predictions(
    rows: Iterable[Prediction], stream: TextIO, format: str, names: Mapping[str, str] | None = None
) -> None:
    """Writes each prediction as it arrives.

    Args:
        rows: For each text, its record, its chosen labels, the scores to show and,
            optionally, further keys for JSON Lines.
        stream: Where to write.
        format: `"table"`, `"jsonl"` or `"csv"`.
        names: The labels' names, which the table shows beside them.

    Example:

    >>> import sys
    >>> write_predictions([(Record("Dune", id=7), ["SF"], {"SF": 0.9})], sys.stdout, "jsonl")
    {"id": 7, "labels": ["SF"], "scores": {"SF": 0.9}}
    """
    table = functools.partial(_write_table, names=names or {})
    writers: dict[str, Callable] = {"table": table, "jsonl": _write_jsonl, "csv": _write_csv}
    if format not in writers:
        raise InputError(f"Expected one of {', '.join(writers)}. Received: --format={format!r}")
    writers[format](rows, stream)


def json_line(value: object) -> str:
    """Returns JSON on one line, with letters as they are and control characters escaped."""
    line = json.dumps(value, ensure_ascii=False)
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def _ranked(scores: Mapping[str, float]) -> dict[str, float]:
    best_first = sorted(scores.items(), key=lambda item: -item[1])
    return {label: round(float(score), _DIGITS) for label, score in best_first}


def _write_jsonl(rows: Iterable[Prediction], stream: TextIO) -> None:
    for record, chosen, scores, *more in rows:
        fields: dict[str, object] = {} if record.id is None else {"id": record.id}
        fields |= {"labels": list(chosen), "scores": _ranked(scores)} | dict(*more)
        stream.write(json_line(fields) + "\n")


def _write_csv(rows: Iterable[Prediction], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    # The header waits for a row, so that unreadable input leaves no output behind.
    for number, (record, chosen, scores, *_) in enumerate(rows):
        if number == 0:
            writer.writerow(["id", "text", "labels", "scores"])
        shown = "|".join(f"{label}:{score:.4f}" for label, score in _ranked(scores).items())
        identifier = _inert(record.id) if isinstance(record.id, str) else record.id
        writer.writerow([identifier, _inert(record.text), _inert("|".join(chosen)), _inert(shown)])


def _inert(cell: str) -> str:
    """Replaces what would drive a terminal, and puts an apostrophe before any formula."""
    cell = re.sub("\r\n?", "\n", cell)
    cell = UNSAFE.sub(lambda match: match[0] if match[0] in "\t\n" else printable(match[0]), cell)
    return guarded(cell)


def _write_table(rows: Iterable[Prediction], stream: TextIO, names: Mapping[str, str]) -> None:
    for number, (record, chosen, scores, *_) in enumerate(rows):
        text = " ".join(record.text[: _SHOWN_CHARACTERS * 10].split()) or "(empty text)"
        if len(text) > _SHOWN_CHARACTERS:
            text = text[: _SHOWN_CHARACTERS - 3] + "..."
        lines = [""] if number else []
        lines.append(text if record.id is None else f"[{record.id}] {text}")
        for label, score in _ranked(scores).items():
            lines.append(
                f"  {'*' if label in chosen else ' '} {score:5.3f}  {beside(label, names)}"
            )
        lines += [f"  * {'':5}  {beside(label, names)}" for label in chosen if label not in scores]
        if not chosen:
            lines.append("    (no label chosen)")
        stream.write("".join(printable(line) + "\n" for line in lines))
