"""The client, against stand-ins that speak the server's two protocols on the loopback address."""

import collections
import concurrent.futures
import http.server
import json
import socket
import threading

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_capsmlc import InputError
from keras_capsmlc.serving.client import ask_grpc, ask_rest

TEXTS = ["Größe", "b"]
TRIES = collections.Counter()

OK = b"HTTP/1.0 200 OK\r\n"
NONSENSE = {
    f"/v1/models/{name}:predict": case
    for name, case in {
        "grpc": (b"\0\0\x12\4\0\0\0\0\0\n", "Is that the gRPC port"),
        "silent": (b"", "no answer"),
        "cut": (OK + b"Content-Length: 99\r\n\r\n{", "not whole HTTP"),
        "page": (OK + b"\r\n<html>\xff", "a prediction for each of 2 texts. Received: '<html>"),
        "list": (OK + b"\r\n[]", "a prediction for each"),
        "short": (OK + b'\r\n{"predictions": [{}]}', "a prediction for each"),
        "proxy": (b"HTTP/1.0 502 Bad Gateway\r\n\r\nNo upstream", "HTTP 502: No upstream"),
    }.items()
}


def fits(texts):
    """The limits of a server with a small `max_batch_size`."""
    return 0 < len(texts) <= 256 and sum(map(len, texts)) < 4_000_000


def is_slow(texts):
    """Whether a server would pass its time limit on these."""
    return sum("slow" in str(text) for text in texts) > 5 or "endless" in str(texts)


def refusal(texts):
    """The status that a text such as "busy 503 2" asks for, for its first so many requests."""
    for text in map(tf.compat.as_str, texts):
        if text.startswith("busy"):
            TRIES[text] += 1
            return int(text.split()[1]) if TRIES[text] <= int(text.split()[2]) else None
    return None


def answer(text):
    labels = {"labels": [text, "other"], "names": ["First", "Other"]}
    return labels | {"scores": [0.75, 0.25], "selected": [True, False]}


class Rest(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
        if self.path in NONSENSE:
            self.wfile.write(NONSENSE[self.path][0])
            return
        if status := 504 if is_slow(texts) else refusal(texts):
            self.send_error(status)
            return
        known = self.path == "/v1/models/books:predict" and fits(texts)
        self.send_response(200 if known else 404)
        self.end_headers()
        body = {"predictions": list(map(answer, texts))} if known else {"error": "not found"}
        self.wfile.write(json.dumps(body).encode())


class Grpc(prediction_service_pb2_grpc.PredictionServiceServicer):
    def Predict(self, request, context):
        if request.model_spec.name != "books" or not fits(request.inputs["text"].string_val):
            context.abort(grpc.StatusCode.NOT_FOUND, "not found")
        if is_slow(request.inputs["text"].string_val):
            context.abort(grpc.StatusCode.DEADLINE_EXCEEDED, "Timed out")
        if status := refusal(request.inputs["text"].string_val):
            codes = {429: grpc.StatusCode.RESOURCE_EXHAUSTED, 503: grpc.StatusCode.UNAVAILABLE}
            context.abort(codes[status], f"The queue is full ({status})")
        rows = list(map(answer, tf.make_ndarray(request.inputs["text"])))
        outputs = {
            name: tf.make_tensor_proto(tf.constant([row[name] for row in rows])) for name in rows[0]
        }
        return predict_pb2.PredictResponse(outputs=outputs)


@pytest.fixture(scope="module")
def addresses():
    rest = http.server.HTTPServer(("127.0.0.1", 0), Rest)
    threading.Thread(target=rest.serve_forever, daemon=True).start()
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Grpc(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield {ask_rest: f"127.0.0.1:{rest.server_port}", ask_grpc: f"127.0.0.1:{port}"}
    rest.shutdown()
    server.stop(0)


@pytest.mark.parametrize("ask", [ask_rest, ask_grpc])
def test_each_protocol_gives_a_row_for_each_text_or_the_servers_error(ask, addresses):
    assert ask(addresses[ask], "books", TEXTS) == list(map(answer, TEXTS))
    with pytest.raises(InputError, match="not found"):
        ask(addresses[ask], "films", TEXTS)


@pytest.mark.parametrize("ask", [ask_rest, ask_grpc])
def test_a_list_of_any_length_is_sent_in_parts_and_comes_back_in_order(ask, addresses):
    texts = [*map(str, range(600)), *["long " * 20_000] * 50]
    assert ask(addresses[ask], "books", iter(texts)) == list(map(answer, texts))
    assert ask(addresses[ask], "books", []) == []


@pytest.mark.parametrize("ask", [ask_rest, ask_grpc])
def test_parts_shrink_until_the_server_answers_in_time(ask, addresses):
    texts = [*map(str, range(300)), *(f"slow {n}" for n in range(40))]
    assert ask(addresses[ask], "books", texts) == list(map(answer, texts))
    with pytest.raises(InputError, match=r"texts\[2\] ran out of time even alone"):
        ask(addresses[ask], "books", ["a", "b", "endless", "c"])


@pytest.mark.parametrize("ask", [ask_rest, ask_grpc])
@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again_and_no_row_is_lost(ask, status, addresses, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.serving.client._PAUSES", [0] * 7, raising=False)
    TRIES.clear()
    texts = [*map(str, range(256)), f"busy {status} 3", *map(str, range(300))]
    assert ask(addresses[ask], "books", texts) == list(map(answer, texts))
    texts[256] = f"busy {status} 99"
    with pytest.raises(InputError, match=str(status)) as failure:
        ask(addresses[ask], "books", texts)
    assert failure.value.rows == list(map(answer, texts[:256]))


@pytest.mark.parametrize("ask", [ask_rest, ask_grpc])
def test_what_cannot_be_sent_is_named(ask, addresses):
    with pytest.raises(InputError, match="a list of texts. Received: one str"):
        ask(addresses[ask], "books", "one text")
    with pytest.raises(InputError, match=r"texts\[1\].*lone surrogate '.ud83d' at character 4"):
        ask(addresses[ask], "books", ["fine", "half\ud83d"])
    with pytest.raises(InputError, match="model.*lone surrogate"):
        ask(addresses[ask], "b\udcfccher", TEXTS)
    with socket.socket() as deaf, pytest.raises(InputError, match="refused"):
        deaf.bind(("127.0.0.1", 0))
        ask(f"127.0.0.1:{deaf.getsockname()[1]}", "books", TEXTS)


@pytest.mark.parametrize("path", NONSENSE)
def test_an_answer_that_is_no_prediction_is_named(path, addresses):
    with pytest.raises(InputError, match=NONSENSE[path][1]):
        ask_rest(addresses[ask_rest], path.split("/")[-1].removesuffix(":predict"), TEXTS)


def test_an_address_may_be_a_url_and_a_malformed_one_is_named(addresses):
    address = addresses[ask_rest]
    assert ask_rest(f"http://{address}/", "books", TEXTS) == list(map(answer, TEXTS))
    for malformed in (f"{address}x", f"{address}/a b", f"{address}/é", f"[{address}"):
        with pytest.raises(InputError, match="expected an address such as"):
            ask_rest(malformed, "books", TEXTS)


def test_rest_does_not_wait_for_tensorflow(addresses, python):
    script = f"""
import sys
from keras_capsmlc.serving.client import ask_rest
print(len(ask_rest({addresses[ask_rest]!r}, "books", ["a"])), "tensorflow" in sys.modules)
"""
    assert python("-c", script) == "1 False\n"


def test_the_example_prints_the_selected_labels_by_name(addresses, example):
    flags = ["--model=books", "--protocol=grpc", f"--address={addresses[ask_grpc]}"]
    assert (
        example("serving_client.py", *flags, "a text", data=False).out == "a text\n  0.75 First\n"
    )
