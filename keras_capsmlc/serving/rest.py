"""TensorFlow Serving's REST protocol: its paths, and its JSON in row and column form.

The paths, the statuses and the messages about models and versions are those of that server's
`http_rest_api_handler.cc`. Ids and the operating point are additions, under keys to which it gives
no meaning.
"""

import base64
import codecs
import re
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import orjson
from msgspec import UNSET, Meta, Struct, UnsetType

from keras_capsmlc.serving.capacity import MAX_EXCLUDED, MAX_REQUEST_TEXTS, Refusal

_VERSION = r"(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:]+))?"
_PATHS = {
    "GET": rf"(?i)/v1/models(?:/(?P<name>[^/:]+))?{_VERSION}(?:/(?P<action>metadata))?",
    "POST": rf"(?i)/v1/models/(?P<name>[^/:]+){_VERSION}:(?P<action>classify|regress|predict)",
}
_POINT = ("threshold", "top_k", "allow_empty", "precision", "exclude")
_WITHIN_LIMIT = Meta(max_length=MAX_REQUEST_TEXTS)
_Id = str | int | None  # An integer of over 64 bits is read as a float, and so is refused.
_Checked = TypeVar("_Checked")


class _Base64(Struct, forbid_unknown_fields=True):
    b64: str


class _Instance(Struct, forbid_unknown_fields=True):
    """A row that is an object: a named `text`, or a text with no name in `b64`."""

    text: str | _Base64 | None = None
    b64: str | None = None
    id: _Id | UnsetType = UNSET


class _Columns(Struct, forbid_unknown_fields=True):
    text: Annotated[list[str | _Base64], _WITHIN_LIMIT]
    id: list[_Id] | UnsetType = UNSET


class PredictBody(Struct, forbid_unknown_fields=True):
    """A request to `:predict`. `OperatingPoint` checks the fields that may hold `Any` value."""

    signature_name: str = ""
    instances: Annotated[list[str | _Instance], _WITHIN_LIMIT, Meta(min_length=1)] | None = None
    inputs: Annotated[list[str | _Base64], _WITHIN_LIMIT] | _Columns | None = None
    id: _Id | UnsetType = UNSET
    threshold: Any = None
    top_k: Any = None
    precision: Any = None
    allow_empty: bool | None = None
    exclude: Annotated[list[str], Meta(max_length=MAX_EXCLUDED)] | None = None

    def texts(self) -> list[bytes]:
        """Returns the texts, from either form."""
        if self.instances and self.inputs is not None:
            raise Refusal("Expected only one of 'inputs' or 'instances'. Received: both")
        if self.instances:
            if len({getattr(row, "text", None) is None for row in self.instances}) > 1:
                raise Refusal("Expected 'text' in every object of 'instances', or in none.")
            return list(map(_encoded, self.instances))
        if self.inputs is None:
            raise Refusal("Missing 'inputs' or 'instances' key")
        if isinstance(self.inputs, list):
            return list(map(_encoded, self.inputs))
        if self.inputs.id is not UNSET and len(self.inputs.id) != len(self.inputs.text):
            raise Refusal("Expected one 'id' for each text in 'inputs'.")
        return list(map(_encoded, self.inputs.text))

    def point(self) -> dict[str, Any]:
        """Returns the arguments for `set_operating_point` that it gives."""
        return {name: value for name in _POINT if (value := getattr(self, name)) is not None}

    def answer(self, outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """Returns a signature's outputs in the request's form, and with its ids."""
        if not self.instances:
            return _id_of(self) | {"outputs": {**_id_of(self.inputs), **outputs}}
        rows = zip(self.instances, *outputs.values(), strict=True)
        predictions = [_id_of(item) | dict(zip(outputs, row, strict=True)) for item, *row in rows]
        return _id_of(self) | {"predictions": predictions}


class Target(NamedTuple):
    """What a path asks for. `action` is `status`, `metadata`, or the word after the colon."""

    action: str
    name: str
    version: int | None = None
    version_label: str | None = None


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


def parse_body(body: bytes, kind: type[_Checked]) -> _Checked:
    """Reads JSON as a `Struct`. Invalid UTF-8 and lone surrogates are errors of syntax."""
    if not body:
        raise Refusal("JSON Parse error: The document is empty")
    try:
        return checked(orjson.loads(body.removeprefix(codecs.BOM_UTF8)), kind)
    except orjson.JSONDecodeError as error:
        raise Refusal(f"JSON Parse error: {error.msg} at offset: {error.pos}") from None


def checked(fields: Any, kind: type[_Checked], strict: bool = True) -> _Checked:
    """Returns plain data as a `Struct`. Unless `strict`, a string may stand for a number."""
    try:
        return msgspec.convert(fields, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise Refusal(f"{error!s:.180}") from None


def _id_of(item: Any) -> dict[str, Any]:
    return {} if getattr(item, "id", UNSET) is UNSET else {"id": item.id}


def _encoded(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, _Instance) and (item.text is None) == (item.b64 is None):
        raise Refusal("Expected either 'text' or 'b64' in each object of 'instances'.")
    if item.b64 is None:
        return _encoded(item.text)
    try:
        digits = "".join(item.b64.split())  # Padding is optional, as it is for TensorFlow Serving.
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise Refusal("Unable to base64 decode") from None
