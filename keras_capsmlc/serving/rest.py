"""TensorFlow Serving's REST protocol: its paths, and its JSON in row and column form.

Messages begin with that server's own words, since clients match on them. Its sources for these
rules are `model_servers/http_rest_api_handler.cc` and `util/json_tensor.cc`. Ids and the operating
point are additions, under keys to which that server gives no meaning.
"""

import base64
import codecs
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson

from keras_capsmlc.serving.capacity import MAX_EXCLUDED, MAX_REQUEST_TEXTS, Refusal
from keras_capsmlc.serving.client import DEFAULT_SIGNATURE, INPUT

_VERSION = r"(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:]+))?"
_PATHS = {
    "GET": rf"(?i)/v1/models(?:/(?P<name>[^/:]+))?{_VERSION}(?:/(?P<action>metadata))?",
    "POST": rf"(?i)/v1/models/(?P<name>[^/:]+){_VERSION}:(?P<action>classify|regress|predict)",
}
_TYPES = {dict: "Object", list: "Array", int: "Number", float: "Number", type(None): "Null"}
_ABRIDGED: dict[type, str] = {list: "[...]", dict: "{...}"}
_POINT = ("threshold", "top_k", "allow_empty", "precision", "exclude")
_KEYS = ("signature_name", "instances", "inputs", "id", *_POINT)


class Target(NamedTuple):
    """What a path asks for. `action` is `status`, `metadata`, or the word after the colon."""

    action: str
    name: str
    version: int | None
    version_label: str | None


def parse_path(method: str, path: str) -> Target:
    """Reads a path under `/v1/`."""
    found = re.fullmatch(_PATHS[method], path) if method in _PATHS else None
    if found is None:
        raise Refusal(f"Malformed request: {method} {path}")
    if found["name"] is None:
        raise Refusal("Missing model name in request.")
    digits = found["version"]
    if digits and (len(digits) > 19 or int(digits) >= 2**63):
        raise Refusal(f"Failed to convert version: {digits} to numeric.")
    action = (found["action"] or "status").lower()
    return Target(action, found["name"], int(digits) if digits else None, found["label"])


def parse_body(body: bytes) -> dict[str, Any]:
    """Returns the JSON object. Invalid UTF-8 and lone surrogates are errors of syntax."""
    if not body:
        raise Refusal("JSON Parse error: The document is empty")
    try:
        document = orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise Refusal(f"JSON Parse error: {error.msg} at offset: {error.pos}") from None
    if not isinstance(document, dict):
        raise _misformed(document, "Is not object")
    return document


def signature_of(document: Mapping[str, Any]) -> str:
    """Returns the name of the signature that a request asks for."""
    name = document.get("signature_name", "")
    if not isinstance(name, str):
        raise _misformed(
            name, "not formatted correctly. 'signature_name' key must be a string value."
        )
    return name or DEFAULT_SIGNATURE


def texts_of(document: Mapping[str, Any]) -> list[bytes]:
    """Returns the texts of a request, in either form."""
    if "instances" in document and "inputs" in document:
        raise Refusal(
            "Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist"
        )
    if "instances" in document:
        return _rows(document["instances"])
    if "inputs" in document:
        return _column(document["inputs"])
    raise Refusal("Missing 'inputs' or 'instances' key")


def point_of(document: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments for `set_operating_point` that a request gives, and refuses others."""
    require_known(document, _KEYS, "option")
    _require_ids([document.get("id")])
    point = {name: document[name] for name in _POINT if document.get(name) is not None}
    if not isinstance(point.get("allow_empty", False), bool):
        raise _misformed(point["allow_empty"], "Expecting 'allow_empty' to be true or false")
    codes = point.get("exclude", [])
    if not (
        isinstance(codes, list) and len(codes) <= MAX_EXCLUDED and {*map(type, codes)} <= {str}
    ):
        raise _misformed(codes, f"Expecting 'exclude' to list at most {MAX_EXCLUDED:,} labels")
    return point


def require_known(names: Iterable[str], known: Collection[str], kind: str) -> None:
    """Refuses, by name, the first of `names` that would not be honoured."""
    for name in names:
        if name not in known:
            raise Refusal(f"Unknown {kind} {name!r:.40}. Known: {', '.join(known) or 'none'}.")


def answer_to(document: Mapping[str, Any], outputs: Mapping[str, np.ndarray]) -> bytes:
    """Returns a signature's outputs as JSON, in the request's form and with its ids."""
    if "inputs" in document:
        return to_json(_id_of(document) | {"outputs": {**_id_of(document["inputs"]), **outputs}})
    rows = zip(document["instances"], *outputs.values(), strict=True)
    predictions = [_id_of(item) | dict(zip(outputs, row, strict=True)) for item, *row in rows]
    return to_json(_id_of(document) | {"predictions": predictions})


def to_json(value: Any) -> bytes:
    """Writes arrays as lists, and a float32 in the fewest digits that give it back."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(value, np.ndarray.tolist, options)


def _rows(instances: Any) -> list[bytes]:
    if not _listed(instances, "instances"):
        raise Refusal("No values in 'instances' array")
    named, texts = _is_named(instances[0]), []
    for place, item in enumerate(instances):
        if _is_named(item) != named:
            wanted, found = ("object", "list") if named else ("value/list", "object")
            raise Refusal(f"Expecting {wanted} but got {found} at item {place} of input list")
        try:
            if named:
                if INPUT not in item:
                    raise _misformed(item, f"keys must be equal to: {INPUT}")
                require_known(item, (INPUT, "id"), "input")
                _require_ids([item.get("id")])
            texts.append(_text(item[INPUT] if named else item))
        except Refusal as cause:
            raise Refusal(
                f"Failed to process element: {place} of 'instances' list. Error: {cause}"
            ) from None
    return texts


def _column(inputs: Any) -> list[bytes]:
    if _is_named(inputs):
        if INPUT not in inputs:
            raise Refusal(f"Missing named input: {INPUT} in 'inputs' object.")
        require_known(inputs, (INPUT, "id"), "input")
        if "id" in inputs:
            _require_ids(_listed(inputs["id"], "id"))
            if len(inputs["id"]) != len(_listed(inputs[INPUT], "inputs")):
                raise Refusal("Expecting one 'id' for each text in 'inputs' object.")
        inputs = inputs[INPUT]
    return [_text(item) for item in _listed(inputs, "inputs")]


def _id_of(item: Any) -> dict[str, Any]:
    return {"id": item["id"]} if isinstance(item, dict) and "id" in item else {}


def _require_ids(ids: list[Any]) -> None:
    """A float, which is what a longer integer is read as, might not come back as it was sent."""
    for each in ids:
        if not isinstance(each, str | int | None):
            raise _misformed(each, "Expecting 'id' to be a string, or an integer of 64 bits")


def _listed(value: Any, key: str) -> list[Any]:
    if not isinstance(value, list):
        raise _misformed(value, f"Expecting '{key}' to be a list/array")
    if len(value) > MAX_REQUEST_TEXTS:
        raise Refusal(
            f"Task size {len(value)} is larger than maximum input batch size {MAX_REQUEST_TEXTS}. "
            "Send the texts in several requests."
        )
    return value


def _text(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if _is_base64(value):
        try:
            # The padding is optional, as it is for TensorFlow Serving.
            digits = "".join(value["b64"].split())
            return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
        except ValueError:
            raise Refusal("Unable to base64 decode") from None
    kind = _TYPES.get(type(value), value)
    raise _misformed(value, f"Type: {kind} is not of expected type: string")


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _misformed(value: Any, fault: str) -> Refusal:
    shown = _ABRIDGED.get(type(value)) or orjson.dumps(value).decode()
    return Refusal(f"JSON Value: {shown:.80} {fault}")
