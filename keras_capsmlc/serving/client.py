"""Asks TensorFlow Serving or `capsmlc serve` about texts.

Both functions send a long list in parts that any server takes, and in smaller ones if it runs out
of time. While it is busy, they wait and try again. Only gRPC imports TensorFlow.
"""

import http.client
import json
import re
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keras_capsmlc.data.in_memory import as_texts
from keras_capsmlc.errors import InputError
from keras_capsmlc.serving.capacity import BATCH_TEXTS, in_parts

DEFAULT_SIGNATURE = "serving_default"
INPUT = "text"
_SECONDS = 40  # TensorFlow Serving's REST port gives up after 30, with status 504.
_PAUSES = (0.5, 1, 2, 4, 8, 16, 32)  # The seconds before each further try of a busy server.

Rows = list[dict[str, Any]]


class _TooSlow(InputError):
    """The server did not finish a request in time."""


class _Busy(InputError):
    """The server's queue was full, or the request expired in it."""


_HTTP_ERRORS = {408: _TooSlow, 504: _TooSlow, 429: _Busy, 503: _Busy}
_GRPC_ERRORS = {"DEADLINE_EXCEEDED": _TooSlow, "RESOURCE_EXHAUSTED": _Busy, "UNAVAILABLE": _Busy}


def predict_request(
    texts: Sequence[str], model: str = "", signature: str = DEFAULT_SIGNATURE
) -> Any:
    """Returns the `PredictRequest` that gRPC sends and that a warm-up record holds."""
    import tensorflow as tf
    from tensorflow_serving.apis import predict_pb2

    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = model, signature
    request.inputs[INPUT].CopyFrom(tf.make_tensor_proto(list(texts), tf.string))
    return request


def ask_rest(
    address: str, model: str, texts: Sequence[str], signature: str = DEFAULT_SIGNATURE
) -> Rows:
    """Posts texts to a REST port.

    Args:
        address: Such as `localhost:8501` or `https://example.org/tagger`.
        model: The model's name on the server.
        texts: A list or a column of any length, as for `TextClassifier.predict`.
        signature: `serving_default` or `explain`.

    Returns:
        One dictionary for each text, with the signature's outputs as lists.

    Raises:
        InputError: A text cannot be sent, or the server refuses, is away or answers nonsense.
            Once sending has begun, the error's `rows` are the answers that came before it.
    """
    sendable = _sendable(texts, address=address, model=model, signature=signature)
    base = address if address.startswith(("http://", "https://")) else f"http://{address}"
    url = f"{base.rstrip('/')}/v1/models/{urllib.parse.quote(model, safe='')}:predict"
    return _in_time(lambda part: _post(url, part, signature), sendable)


def ask_grpc(
    address: str, model: str, texts: Sequence[str], signature: str = DEFAULT_SIGNATURE
) -> Rows:
    """Sends texts to TensorFlow Serving's gRPC port, and fails as `ask_rest` does.

    Args:
        address: Such as `localhost:8500`.
        model: The model's name on the server.
        texts: A list or a column of any length.
        signature: `serving_default` or `explain`.

    Returns:
        One dictionary for each text, with the signature's outputs as lists.
    """
    sendable = _sendable(texts, address=address, model=model, signature=signature)
    import grpc
    import tensorflow as tf
    from tensorflow_serving.apis import prediction_service_pb2_grpc

    def ask(part: list[str]) -> Rows:
        try:
            response = service.Predict(predict_request(part, model, signature), _SECONDS)
            outputs = {k: _as_lists(tf.make_ndarray(v)) for k, v in response.outputs.items()}
            columns = zip(*outputs.values(), strict=True)
            found = [dict(zip(outputs, row, strict=True)) for row in columns]
        except grpc.RpcError as error:
            kind = _GRPC_ERRORS.get(error.code().name, InputError)
            if "failed to connect" in error.details():  # That too is UNAVAILABLE.
                kind = InputError
            raise kind(f"{address}: {error.details()}") from error
        except (TypeError, ValueError) as error:
            raise _nonsense(address, part, error) from error
        if len(found) != len(part):
            raise _nonsense(address, part, f"{len(found)} rows")
        return found

    # Long labels take an answer past gRPC's usual limit of 4 MB.
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        return _in_time(ask, sendable)


def _in_time(ask: Callable[[list[str]], Rows], texts: list[str]) -> Rows:
    """Asks part by part, and makes the parts smaller for a server that is slow or busy."""
    rows: Rows = []
    most, tries = BATCH_TEXTS, 0
    # Each further try of a busy server sends half as much. After a timeout, all parts are smaller.
    while part := next(in_parts(texts[len(rows) : len(rows) + max(1, most >> tries)]), None):
        try:
            rows += ask(list(part))
            tries = 0
        except InputError as error:
            if isinstance(error, _Busy) and tries < len(_PAUSES):
                time.sleep(_PAUSES[tries])
                tries += 1
            elif isinstance(error, _TooSlow) and len(part) > 1:
                most = max(1, len(part) // 4)
            else:
                if isinstance(error, _TooSlow):
                    error.args = (f"texts[{len(rows)}] ran out of time even alone. {error}",)
                error.rows = rows  # type: ignore[attr-defined]
                raise
    return rows


def _sendable(texts: Any, **settings: str) -> list[str]:
    listed = as_texts(texts)
    named = {f"texts[{place}]": text for place, text in enumerate(listed)}
    for name, text in (settings | named).items():
        if found := re.search("[\ud800-\udfff]", text):
            raise InputError(
                f"Expected {name} to be Unicode text. Received: the lone surrogate {found[0]!a} "
                f"at character {found.start()}"
            )
    return listed


def _post(url: str, texts: list[str], signature: str) -> Rows:
    body = json.dumps({"signature_name": signature, "instances": texts}, ensure_ascii=False)
    try:
        request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
        try:
            response = urllib.request.urlopen(request, timeout=_SECONDS)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            content = response.read().decode(errors="replace")
    except (http.client.InvalidURL, ValueError) as error:
        raise InputError(f"{url}: expected an address such as localhost:8501: {error}") from error
    except TimeoutError as error:
        raise _TooSlow(f"{url}: no answer within {_SECONDS} seconds.") from error
    except OSError as error:
        raise InputError(f"{url}: no answer: {error}") from error
    except http.client.HTTPException as error:
        raise InputError(
            f"{url}: the answer is not whole HTTP. Is that the gRPC port? Received: {error!r:.80}"
        ) from error
    try:
        answer = json.loads(content)
    except ValueError:
        answer = None
    fields = answer if isinstance(answer, dict) else {}
    if response.status != http.client.OK:
        kind = _HTTP_ERRORS.get(response.status, InputError)
        raise kind(f"{url}: HTTP {response.status}: {fields.get('error', content)!s:.500}")
    rows = fields.get("predictions")
    if not isinstance(rows, list) or len(rows) != len(texts):
        raise _nonsense(url, texts, f"{content!r:.200}")
    return rows


def _nonsense(where: str, texts: list[str], received: object) -> InputError:
    return InputError(
        f"{where}: expected a prediction for each of {len(texts)} texts. Received: {received}"
    )


def _as_lists(array: np.ndarray) -> list[Any]:
    return (np.strings.decode(array.astype(bytes)) if array.dtype == object else array).tolist()
