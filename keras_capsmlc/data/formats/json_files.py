"""JSON Lines, and JSON documents in the shapes that people and pandas write."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.usual_names import LABELS, TEXT, TITLE, header_score, is_among
from keras_capsmlc.data.formats.annotations import is_task
from keras_capsmlc.data.input_file import Lines
from keras_capsmlc.data.read_options import ReadContext
from keras_capsmlc.data.record import Fields, Shown, Table
from keras_capsmlc.errors import InputError

Values = Iterator[tuple[str, Any]]
KeyScore = Callable[[Iterable[str]], int]

JSON_SUFFIXES = ("json", "jsonl", "ndjson")
JSON_START = re.compile(r'\s*(\{\s*("|$)|\[\s*([{"]|\]?\s*$))')
_NOT_SPACE = re.compile(r"\S")


class _Number(Shown):
    """It keeps its spelling, so that the label `1.10` does not become `1.1`."""

    # A record may hold thousands, so making one runs no Python code.
    __new__, value, number_format = str.__new__, property(float), None  # type: ignore[assignment]


def json_table(lines: Lines, name: str, context: ReadContext) -> Table:
    """Returns the table in a JSON or JSON Lines file. Only the latter is streamed."""
    values = json_records(lines, name, lambda keys: header_score(keys, context))
    return Table(name, ((where, _as_fields(value, where, context)) for where, value in values))


def json_records(lines: Lines, name: str, score: KeyScore) -> Values:
    """Yields where each record is, and the record. `score` counts the keys that a record has."""
    values = _values(lines, name)
    head = list(islice(values, 2))
    if len(head) != 1 or (inner := _unwrap(head[0][1], score)) is None:
        return chain(head, values)
    return ((f"{name}, record {number}", value) for number, value in enumerate(inner, 1))


def _values(lines: Lines, name: str) -> Values:
    is_first, decoder = True, json.JSONDecoder(parse_float=_Number, parse_constant=lambda _: None)
    for number, text in lines:
        start, end, line = 0, 0, number
        while match := _NOT_SPACE.search(text, end):
            line, start = line + text.count("\n", start, match.start()), match.start()
            try:
                value, end = decoder.raw_decode(text, start)
            except (RecursionError, ValueError) as error:
                # A first value that is sound so far goes on in the next lines.
                goes_on = is_first and getattr(error, "pos", 0) >= len(text.rstrip())
                if not goes_on or not (rest := _rest(lines, name)):
                    raise _broken(name, number, error) from None
                text += rest
            else:
                is_first = False
                yield f"{name}, line {line}", value


def _rest(lines: Lines, name: str) -> str:
    parts, size = [], 0
    for _, line in lines:
        parts.append(line)
        limits.HELD.check(size := size + len(line), name)
    return "".join(parts)


def _broken(name: str, number: int, error: Exception) -> InputError:
    cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
    if isinstance(error, json.JSONDecodeError):
        number += error.doc.count("\n", 0, min(error.pos, len(error.doc.rstrip())))
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return InputError(
        f"{name}, line {number}: not valid JSON ({cause}). Correct it or, if the file is not "
        "JSON, pass --input_format."
    )


def _unwrap(value: Any, score: KeyScore) -> list | None:
    """Returns the records that `value` holds, or `None` if it is a record itself."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or not value or is_task(value):
        return None

    def is_record(part: Any) -> bool:
        return isinstance(part, dict) and score(part) > 0

    parts = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        names = [str(name) for name in value["columns"]]
        if all(isinstance(row, list) and len(row) == len(names) for row in value["data"]):
            return [dict(zip(names, row, strict=True)) for row in value["data"]]
    wrappers = [part for part in parts if isinstance(part, dict) and not score([*part, *value])]
    inner = chain(parts, *(wrapper.values() for wrapper in wrappers))
    lists = [x for x in inner if isinstance(x, list) and x and is_record(x[0])]
    has_text = any(isinstance(value[key], str) and is_among(key, TEXT + TITLE) for key in value)
    # One text's labels may be objects, and so pass for a list of records.
    if has_text and any(value[key] in lists for key in value if is_among(key, LABELS)):
        return None
    if len(lists) == 1 and not isinstance(value.get("text"), str):
        return lists[0]
    if all(isinstance(part, dict) for part in parts):
        if score(value) or not is_record(parts[0]):
            keys = dict.fromkeys(chain.from_iterable(parts))
            return [{name: value[name].get(key) for name in value} for key in keys]
        return [{"id": key} | part for key, part in value.items()]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    return None


def _as_fields(value: Any, where: str, context: ReadContext) -> Fields:
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and not context.labelled:
        return {(context.options.text_columns or ("text",))[0]: value}
    raise InputError(
        f'{where}: expected an object such as {{"text": ..., "labels": [...]}}, '
        f"found {json.dumps(value)[:40]}."
    )
