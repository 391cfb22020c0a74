"""JSON Lines, and JSON documents in the shapes that people and pandas write."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.header import Fields
from keras_capsmlc.data.columns.usual_names import LABELS, TEXT, TITLE, header_score, is_among
from keras_capsmlc.data.formats import label_studio
from keras_capsmlc.data.formats.fields import WrittenFloat, rows_from_fields
from keras_capsmlc.data.opening import Lines
from keras_capsmlc.data.record import KeptFields, Original, Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

Values = Iterator[tuple[str, Any]]
KeyScore = Callable[[Iterable[str]], int]

JSON_SUFFIXES = ("json", "jsonl", "ndjson")
JSON_START = re.compile(r'\s*(\{\s*("|$)|\[\s*([{"]|\]?\s*$))')
_DECODER = json.JSONDecoder(parse_float=WrittenFloat, parse_constant=lambda _: None)
_NOT_SPACE = re.compile(r"\S")
_EURLEX_SECTIONS = ("title", "header", "recitals", "main_body", "attachments")


def read_json(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of a JSON or JSON Lines file. Only the latter is streamed."""
    values = json_records(lines, name, lambda keys: header_score(keys, request))
    items = ((where, _as_fields(value, where, request)) for where, value in values)
    return rows_from_fields(items, name, request)


def json_records(lines: Lines, name: str, score: KeyScore) -> Values:
    """Yields where each record is, and the record. `score` counts the keys that a record has."""
    values = _values(lines, name)
    first = next(values, None)
    if first is None:
        return values
    if (inner := _unwrap(first[1], score)) is None:
        return chain([first], values)
    if (second := next(values, None)) is not None:
        return chain([first, second], values)
    return ((f"{name}, record {number}", value) for number, value in enumerate(inner, 1))


def _values(lines: Lines, name: str) -> Values:
    is_first = True
    for number, line in lines:
        if not line or line.isspace():
            continue
        where = f"{name}, line {number}"
        try:
            value = _DECODER.decode(line)
        except json.JSONDecodeError as error:
            if not is_first or error.pos < len(line.rstrip()):
                raise _broken(where, error) from None
            # The first value is sound so far, and goes on in the next line.
            yield from _document(chain([(number, line)], lines), name, number)
            return
        except (RecursionError, ValueError) as error:
            raise _broken(where, error) from None
        is_first = False
        yield where, value


def _document(lines: Lines, name: str, first_line: int) -> Values:
    parts, size = [], 0
    for _, line in lines:
        parts.append(line)
        size += len(line)
        if size > limits.MAX_DOCUMENT_SIZE:
            limit, advice = limits.MAX_DOCUMENT_SIZE, "Write it as JSON Lines."
            raise limits.exceeded(name, "characters in a JSON document", limit, advice)
    text = "".join(parts)
    start, end, number = 0, 0, first_line
    while match := _NOT_SPACE.search(text, end):
        number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (RecursionError, ValueError) as error:
            number = first_line + getattr(error, "lineno", 1) - 1
            raise _broken(f"{name}, line {number}", error) from None
        yield f"{name}, line {number}", value


def _broken(where: str, error: Exception) -> InputError:
    cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return InputError(
        f"{where}: not valid JSON ({cause}). Correct it or, if the file is not JSON, "
        "pass --input_format."
    )


def _unwrap(value: Any, score: KeyScore) -> list | None:
    """Returns the records that `value` holds, or `None` if it is a record itself."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or not value or _is_one_text(value):
        return None
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        names = [str(name) for name in value["columns"]]
        if all(isinstance(row, list) and len(row) == len(names) for row in value["data"]):
            return [dict(zip(names, row, strict=True)) for row in value["data"]]
    wrapped = [
        x for p in parts if isinstance(p, dict) and not score([*p, *value]) for x in p.values()
    ]
    lists = [
        part
        for part in parts + wrapped
        if isinstance(part, list) and part and _is_record(part[0], score)
    ]
    if len(lists) == 1 and not isinstance(value.get("text"), str):
        return lists[0]
    if all(isinstance(part, dict) for part in parts):
        if score(value) or not _is_record(parts[0], score):
            keys = dict.fromkeys(chain.from_iterable(parts))
            return [{name: value[name].get(key) for name in value} for key in keys]
        return [{"id": key} | part for key, part in value.items()]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    return None


def _is_one_text(value: dict) -> bool:
    """Tells a record whose labels are objects, and so might pass for a list of records."""
    has_text = any(isinstance(value[key], str) and is_among(key, TEXT + TITLE) for key in value)
    lists = [key for key, part in value.items() if isinstance(part, list) and part]
    nested = [key for key in lists if isinstance(value[key][0], dict)]
    are_labels = bool(nested) and all(is_among(key, LABELS) for key in nested)
    return (has_text and are_labels) or label_studio.is_task(value)


def _is_record(value: Any, score: KeyScore) -> bool:
    return isinstance(value, dict) and score(value) > 0


def _as_fields(value: Any, where: str, request: Request) -> Fields:
    options = request.options
    if isinstance(value, dict):
        # Annif's records may have all their words under `metadata`.
        if isinstance(inner := value.get("metadata"), dict) and not options.text_columns:
            parts = [inner[key] for key in inner if is_among(key, TITLE + TEXT) and inner[key]]
            if parts and not any(value[key] for key in value if is_among(key, TITLE + TEXT)):
                return KeptFields(value | {"text": "\n".join(map(str, parts))}, Original(value))
        is_eurlex = "celex_id" in value and "main_body" in value and not options.text_columns
        return _from_eurlex(value) if is_eurlex else value
    if isinstance(value, str) and not request.labelled:
        return {(options.text_columns or ("text",))[0]: value}
    raise InputError(
        f'{where}: expected an object such as {{"text": ..., "labels": [...]}}, '
        f"found {json.dumps(value)[:40]}."
    )


def _from_eurlex(document: dict[str, Any]) -> Fields:
    sections = (document.get(name) for name in _EURLEX_SECTIONS)
    parts = chain.from_iterable(part if isinstance(part, list) else [part] for part in sections)
    fields = {"id": document["celex_id"], "text": "\n".join(str(part) for part in parts if part)}
    labels = {"labels": document["concepts"]} if "concepts" in document else {}
    return fields | labels | {key: document[key] for key in document if key not in _EURLEX_SECTIONS}
