"""Writes predictions for a person, a program or a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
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
    if format not in OUTPUT_FORMATS:
        raise InputError(f"Expected one of {', '.join(OUTPUT_FORMATS)}. Received: --{format=}")
    table = csv.writer(stream, lineterminator="\n")
    for number, (record, chosen, scores, *more) in enumerate(rows):
        ranked = sorted(scores.items(), key=lambda item: -item[1])
        best = {label: round(float(score), _DIGITS) for label, score in ranked}
        if format == "jsonl":
            fields: dict[str, object] = {} if record.id is None else {"id": record.id}
            fields |= {"labels": list(chosen), "scores": best} | dict(*more)
            stream.write(json_line(fields) + "\n")
        elif format == "table":
            lines = "\n".join(map(printable, _shown(record, chosen, best, names or {})))
            stream.write(f"\n{lines}\n" if number else f"{lines}\n")
        else:
            if number == 0:  # The header waits, so that unreadable input leaves no output behind.
                table.writerow(["id", "text", "labels", "scores"])
            shown = "|".join(f"{label}:{score:.4f}" for label, score in best.items())
            table.writerow(map(_inert, [record.id, record.text, "|".join(chosen), shown]))


def json_line(value: object) -> str:
    """Returns JSON on one line, with letters as they are and control characters escaped."""
    line = json.dumps(value, ensure_ascii=False)
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def _inert(cell: object) -> object:
    """Replaces what would drive a terminal, and puts an apostrophe before any formula."""
    if not isinstance(cell, str):
        return cell
    text = re.sub("\r\n?", "\n", cell)
    return guarded(UNSAFE.sub(lambda x: x[0] if x[0] in "\t\n" else printable(x[0]), text))


def _shown(record: Record, chosen: Sequence[str], best: _Scores, names: Mapping) -> list[str]:
    text = " ".join(record.text[: _SHOWN_CHARACTERS * 10].split()) or "(empty text)"
    if len(text) > _SHOWN_CHARACTERS:
        text = text[: _SHOWN_CHARACTERS - 3] + "..."
    lines = [text if record.id is None else f"[{record.id}] {text}"]
    for label in {**best, **dict.fromkeys(chosen)}:
        score = f"{best[label]:5.3f}" if label in best else " " * 5
        lines.append(f"  {'*' if label in chosen else ' '} {score}  {beside(label, names)}")
    return lines if chosen else [*lines, "    (no label chosen)"]
