"""Asks a TensorFlow Serving server about texts, by REST or by gRPC.

Both functions return one dictionary for each text, with the signature's outputs as lists.
"""

import json
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_capsmlc.errors import InputError

DEFAULT_SIGNATURE = "serving_default"
_SECONDS = 30


def predict_request(
    texts: Sequence[str], model: str = "", signature: str = DEFAULT_SIGNATURE
) -> predict_pb2.PredictRequest:
    """Returns the request that gRPC sends and that a warm-up record holds."""
    request = predict_pb2.PredictRequest()
    request.model_spec.name, request.model_spec.signature_name = model, signature
    request.inputs["text"].CopyFrom(tf.make_tensor_proto(list(texts), tf.string))
    return request


def ask_rest(
    address: str, model: str, texts: Sequence[str], signature: str = DEFAULT_SIGNATURE
) -> list[dict[str, Any]]:
    """Posts to the REST port at `address`, such as `localhost:8501`."""
    url = f"http://{address}/v1/models/{model}:predict"
    body = json.dumps({"signature_name": signature, "instances": list(texts)}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=_SECONDS) as response:
            return json.load(response)["predictions"]
    except urllib.error.HTTPError as error:
        raise InputError(f"{url}: {error.read().decode(errors='replace')}") from error
    except OSError as error:
        raise InputError(f"{url}: no answer: {error}") from error


def ask_grpc(
    address: str, model: str, texts: Sequence[str], signature: str = DEFAULT_SIGNATURE
) -> list[dict[str, Any]]:
    """Calls the gRPC port at `address`, such as `localhost:8500`."""
    with grpc.insecure_channel(address) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        try:
            response = service.Predict(predict_request(texts, model, signature), _SECONDS)
        except grpc.RpcError as error:
            raise InputError(f"{address}: {error.details()}") from error
    outputs = {name: _as_lists(tf.make_ndarray(value)) for name, value in response.outputs.items()}
    return [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]


def _as_lists(array: np.ndarray) -> list[Any]:
    return (np.strings.decode(array.astype(bytes)) if array.dtype == object else array).tolist()
