"""The client, against stand-ins that speak the server's two protocols on the loopback address."""

import concurrent.futures
import http.server
import json
import threading

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_capsmlc import InputError
from keras_capsmlc.serving.client import ask_grpc, ask_rest

TEXTS = ["Größe", "b"]


def answer(text):
    return {"labels": [text, "other"], "scores": [0.75, 0.25], "selected": [True, False]}


class Rest(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
        known = self.path == "/v1/models/books:predict"
        self.send_response(200 if known else 404)
        self.end_headers()
        body = {"predictions": list(map(answer, texts))} if known else {"error": "not found"}
        self.wfile.write(json.dumps(body).encode())


class Grpc(prediction_service_pb2_grpc.PredictionServiceServicer):
    def Predict(self, request, context):
        if request.model_spec.name != "books":
            context.abort(grpc.StatusCode.NOT_FOUND, "not found")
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


def test_the_example_prints_the_selected_labels(addresses, python):
    flags = ["--model=books", "--protocol=grpc", f"--address={addresses[ask_grpc]}"]
    assert python("examples/serving_client.py", *flags, "a text") == "a text\n  0.75 a text\n"
