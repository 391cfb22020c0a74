"""The REST routes. The paths and the statuses follow TensorFlow Serving's source."""

import base64
import concurrent.futures
import gzip
import http.client
import json
import threading

import numpy as np
import pytest
from google.protobuf import json_format
from prometheus_client.parser import text_string_to_metric_families
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.serving import capacity
from keras_capsmlc.serving.client import ask_rest
from keras_capsmlc.serving.model_version import Signature
from keras_capsmlc.serving.signatures import servable
from tests.corpus import ODD_TEXTS, make_texts
from tests.serving.running import call, chosen, eventually, running, send
from tests.serving.served import serve as in_the_cpp_loader

TEXTS = [*make_texts(20, 5)[0], *ODD_TEXTS]
PREDICT = "/v1/models/books:predict"


@pytest.fixture(scope="module")
def classifier(linear_model):
    return TextClassifier.load(linear_model)


@pytest.fixture(scope="module")
def version(classifier, tmp_path_factory):
    return classifier.export(tmp_path_factory.mktemp("serving") / "books")


@pytest.fixture(scope="module")
def url(version):
    with running(version.parent) as url:
        yield url


@pytest.fixture
def connection(url):
    opened = http.client.HTTPConnection(url.removeprefix("http://"), timeout=120)
    yield opened
    opened.close()


@pytest.mark.parametrize("signature", ["serving_default", "explain"])
def test_both_forms_give_what_the_export_gives_in_the_cpp_loader(url, version, signature):
    texts = TEXTS[:20]
    expected = in_the_cpp_loader(version, texts, signature)
    rows = call(url + PREDICT, {"signature_name": signature, "instances": texts})[1]["predictions"]
    columns = call(url + PREDICT, {"signature_name": signature, "inputs": texts})[1]["outputs"]
    assert columns == {name: [row[name] for row in rows] for name in expected}
    for name, values in expected.items():
        found = np.reshape(columns[name], values.shape)
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found, values, atol=1e-3)
        else:
            np.testing.assert_array_equal(found, values)


def test_every_way_to_write_a_text_gives_the_same_answer(url):
    text = "Größe of a dragon"
    encoded = base64.b64encode(text.encode()).decode()
    assert encoded.endswith("=")
    row = call(url + PREDICT, {"instances": [text]})[1]["predictions"][0]
    for item in (text, {"b64": encoded}, {"b64": encoded.rstrip("=")}):
        for body in ({"instances": [item]}, {"instances": [{"text": item}], "signature_name": ""}):
            assert call(url + PREDICT, body) == (200, {"predictions": [row]})
        for body in ({"inputs": [item]}, {"inputs": {"text": [item]}}):
            assert call(url + PREDICT, body)[1] == {"outputs": {k: [v] for k, v in row.items()}}
    from_notepad = json.dumps({"instances": [text]}, ensure_ascii=False).encode("utf-8-sig")
    assert call(f"{url}/v1/models/books/versions/1:predict", from_notepad)[1]["predictions"] == [
        row
    ]
    assert call(url + PREDICT, {"inputs": []}) == (200, {"outputs": {name: [] for name in row}})


def test_concurrent_clients_and_a_long_list_get_their_own_answers(url, classifier):
    expected = classifier.predict(TEXTS)
    with concurrent.futures.ThreadPoolExecutor(16) as threads:
        long = threads.submit(call, url + PREDICT, {"instances": TEXTS[:20] * 30})
        alone = threads.map(lambda text: ask_rest(url, "books", [text])[0], TEXTS)
        assert chosen(alone) == expected
    assert chosen(long.result()[1]["predictions"]) == expected[:20] * 30
    with pytest.raises(InputError, match=r"HTTP 404: Servable not found .* Latest\(Bücher ?\)"):
        ask_rest(url, "Bücher ", ["a"])


@pytest.mark.parametrize("suffix", ["", "/versions/1"])
def test_status_and_metadata_are_the_servers_protos_and_the_exports_signatures(
    url, version, suffix
):
    def as_json(message):
        options = {"always_print_fields_with_no_presence": True}
        return json_format.MessageToDict(message, preserving_proto_field_name=True, **options)

    status = GetModelStatusResponse()
    status.model_version_status.add(version=1, state="AVAILABLE").status.SetInParent()
    assert call(f"{url}/v1/models/books{suffix}") == (200, as_json(status))

    answer = call(f"{url}/v1/models/books{suffix}/metadata")[1]
    assert answer["model_spec"] == {"name": "books", "signature_name": "", "version": "1"}
    served = json_format.ParseDict(answer["metadata"]["signature_def"], SignatureDefMap())
    assert answer["metadata"] == {"signature_def": as_json(served)}
    graph = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]
    del graph.signature_def["__saved_model_init_op"]
    for signature in (*served.signature_def.values(), *graph.signature_def.values()):
        for tensor in (*signature.inputs.values(), *signature.outputs.values()):
            tensor.name = ""  # Its place in one graph, which means nothing to a client.
    assert dict(served.signature_def) == dict(graph.signature_def)


@pytest.mark.parametrize(
    ("request_line", "status", "message"),
    [
        ("GET /v1/models", 400, "Missing model name in request."),
        ("GET /v1/foo", 400, "Malformed request: GET /v1/foo"),
        ("GET /v1/models/books:predict", 400, "Malformed request"),
        ("PUT /v1/models/books:predict", 400, "Malformed request"),
        ("POST /v1/models/books", 400, "Malformed request: POST /v1/models/books"),
        ("POST /v1/models/books/versions/new:predict", 400, "Malformed request"),
        (f"GET /v1/models/books/versions/{2**63}", 400, "Failed to convert version"),
        ("GET /v1/models/films", 404, "Could not find any versions of model films"),
        ("GET /v1/models/books/versions/0", 404, "Could not find version 0 of model books"),
        ("GET /v1/models/films/metadata", 404, "Servable not found for request: Latest(films)"),
        ("POST /v1/models/films:predict", 404, "Servable not found for request: Latest(films)"),
        ("POST /v1/models/books/versions/7:predict", 404, "request: Specific(books, 7)"),
        ("POST /v1/models/books/labels/new:predict", 400, "Unrecognized servable version label"),
        ("POST /v1/models/books:classify", 400, ":predict"),
        ("POST /predict", 404, PREDICT),
        ("POST /", 405, PREDICT),
    ],
)
def test_a_wrong_path_is_refused(url, request_line, status, message):
    method, path = request_line.split()
    found, answer = call(url + path, None if method == "GET" else {"instances": ["a"]}, method)
    assert (found, list(answer)) == (status, ["error"]) and message in answer["error"]


BAD_BODIES = {
    b"": "JSON Parse error: The document is empty",
    b"instances=a": "JSON Parse error",
    b'{"instances": ["a"]': "JSON Parse error",
    b'{"instances": ["\\ud800"]}': "surrogate",
    b'{"instances": ["a\\udc00"]}': "surrogate",
    b'{"instances": ["Gr\xf6\xdfe"]}': "UTF-8",
    b"[" * 100_000: "JSON Parse error",
    b'{"instances": ' + b"[" * 900 + b"]" * 900 + b"}": "got `array` - at `$.instances[0]`",
    b'["a"]': "Expected `object`, got `array`",
    b'{"text": "a"}': "unknown field `text`",
    b"{}": "Missing 'inputs' or 'instances' key",
    b'{"instances": ["a"], "inputs": ["a"]}': "only one of 'inputs' or 'instances'",
    b'{"instances": "%s"}' % (b"a" * 1000): "got `str` - at `$.instances`",
    b'{"instances": []}': "length >= 1 - at `$.instances`",
    b'{"instances": ["a", 7]}': "got `int` - at `$.instances[1]`",
    b'{"instances": [null]}': "got `null` - at `$.instances[0]`",
    b'{"instances": [{"body": "a"}]}': "unknown field `body`",
    b'{"instances": [{"id": 1}]}': "either 'text' or 'b64'",
    b'{"instances": [{"text": "a", "b64": "YQ"}]}': "either 'text' or 'b64'",
    b'{"instances": ["a"], "%s": 1}' % (b"a" * 1000): "unknown field `aaa",
    b'{"instances": [{"text": "a"}, "b"]}': "'text' in every object of 'instances', or in none",
    b'{"instances": ["a", {"text": "b"}]}': "'text' in every object",
    b'{"instances": [{"b64": "not base64!"}]}': "Unable to base64 decode",
    b'{"instances": ["a"], "treshold": 0.9}': "unknown field `treshold`",
    b'{"instances": [{"text": "a", "lang": "de"}]}': "unknown field `lang` - at `$.instances[0]`",
    b'{"inputs": {"text": ["a"], "lang": ["de"]}}': "unknown field `lang` - at `$.inputs`",
    b'{"inputs": {"text": ["a"], "id": [1, 2]}}': "one 'id' for each text",
    b'{"inputs": ["a"], "id": 123456789012345678901234}': "at `$.id`",
    b'{"inputs": ["a"], "threshold": "high"}': "a threshold from 0 to 1",
    b'{"inputs": ["a"], "threshold": 0.5, "top_k": 2}': "only one of threshold",
    b'{"inputs": ["a"], "allow_empty": "no"}': "Expected `bool | null`, got `str`",
    b'{"inputs": ["a"], "exclude": [["a"]]}': "at `$.exclude[0]`",
    b'{"inputs": ["a"], "exclude": ["Fantasie"]}': "Did you mean 'Fantasy'",
    b'{"inputs": ["a"], "top_k": 1, "signature_name": "explain"}': "does not take top_k",
    b'{"inputs": "a"}': "got `str` - at `$.inputs`",
    b'{"inputs": [true]}': "got `bool` - at `$.inputs[0]`",
    b'{"inputs": {"id": ["a"]}}': "missing required field `text`",
    b'{"instances": ["a"], "signature_name": 1}': "at `$.signature_name`",
    b'{"instances": ["a"], "signature_name": "x"}': 'Serving signature name: "x" not found',
    b'{"instances": [%s""]}' % (b'"",' * 10_000): "length <= 10000 - at `$.instances`",
}


@pytest.mark.parametrize("body", BAD_BODIES, ids=BAD_BODIES.values())
def test_a_bad_body_gets_a_short_400(url, body):
    status, answer = call(url + PREDICT, body)
    assert status == 400 and BAD_BODIES[body] in answer["error"] and len(answer["error"]) < 200


@pytest.mark.parametrize(
    "point", [{"top_k": 3}, {"precision": 0.8, "allow_empty": True, "exclude": ["Fiction"]}]
)
def test_a_request_sets_its_own_operating_point_and_no_others(url, linear_model, point):
    texts = {"inputs": TEXTS[:20] + ["", "hello"]}
    usual = call(url + PREDICT, texts)
    found = call(url + PREDICT, texts | point)[1]["outputs"]
    assert call(url + PREDICT, texts) == usual and found != usual[1]["outputs"]
    model = TextClassifier.load(linear_model).set_operating_point(**point).model_
    _weights, signatures = servable(model)
    expected = Signature(signatures["serving_default"])([t.encode() for t in texts["inputs"]])
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        is_float = values.dtype.kind == "f"
        assert (
            np.allclose(found[name], values, atol=1e-4)
            if is_float
            else found[name] == values.tolist()
        )


def test_ids_come_back_where_they_were_sent(url):
    rows = call(url + PREDICT, {"instances": ["a", "b"]})[1]["predictions"]
    instances = [{"text": "a", "id": 2**63}, {"text": "b"}]
    assert call(url + PREDICT, {"id": "T-1", "instances": instances})[1] == {
        "id": "T-1",
        "predictions": [rows[0] | {"id": 2**63}, rows[1]],
    }
    columns = call(url + PREDICT, {"inputs": {"text": ["a", "b"], "id": ["x", 7]}})[1]
    assert columns["outputs"]["id"] == ["x", 7] and "id" not in columns
    assert "'top_k'" in call(f"{url}{PREDICT}?top_k=1", {"inputs": ["a"]})[1]["error"]


def test_a_gzip_body_is_read_within_the_limit(url):
    def packed(content, encoding="gzip"):
        status, answer = call(url + PREDICT, content, Content_Encoding=encoding)
        return status, answer.get("error", answer)

    body = b'{"instances": ["dragon"]}'
    assert packed(gzip.compress(body.ljust(16_000_000))) == call(url + PREDICT, body)
    assert packed(gzip.compress(body.ljust(16_000_001)))[0] == 413
    for damaged in (body, gzip.compress(body)[:-4], gzip.compress(body) * 2):
        status, message = packed(damaged)
        assert status == 400 and "gzip" in message
    assert packed(body, "br")[0] == 415


def test_health_and_the_share_of_texts_handed_over(linear_model):
    with running(linear_model, threshold=0.9, allow_empty=True, exclude=["Crime"]) as url:
        assert call(f"{url}/health") == (200, {"status": "ok", "model": "books", "version": 1})
        texts = [*make_texts(9, 3)[0], "", "qwerty", "zxcv"]
        rows = call(url + PREDICT, {"instances": texts, "exclude": ["C++"]})[1]["predictions"]
        call(url + PREDICT, b"{")
        exposed = send(f"{url}/metrics")[2].decode()
    assert not {"Crime", "C++"} & {label for row in rows for label in row["labels"]}
    samples = (s for family in text_string_to_metric_families(exposed) for s in family.samples)
    found = {(s.name.removeprefix("capsmlc_"), *s.labels.values()): s.value for s in samples}
    handed_over = sum(row["needs_review"] for row in rows)
    assert 3 <= handed_over < 12 and "qwerty" not in exposed
    by_reason = {key[1]: n for key, n in found.items() if key[0] == "texts_handed_over_total"}
    assert found["texts_total",] == 12 and by_reason["no text"] == 1
    assert sum(by_reason.values()) == handed_over
    assert found["handed_over_share",] == handed_over / 12
    assert found["requests_total", "200"] == found["requests_total", "400"] == 1


def test_a_large_body_is_refused_however_it_is_sent(url, connection):
    refusal = "over the limit of 16,000,000 bytes"
    for body in (b" " * 40_000_000, iter([b" " * 1_000_000] * 40)):  # Whole, and in chunks.
        status, answer = call(url + PREDICT, body)
        assert status == 413 and refusal in answer["error"]
    connection.request("POST", PREDICT, headers={"Content-Length": "16000001"})
    assert refusal in connection.getresponse().read().decode()  # With none of it sent.
    assert call(url + PREDICT, b'{"instances": ["a"]}'.ljust(16_000_000))[0] == 200


def test_a_body_that_stalls_is_given_up(connection, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_BODY_SECONDS", 0.05)
    connection.request("POST", PREDICT, b"{", {"Content-Length": "20"})
    assert connection.getresponse().status == 408


@pytest.mark.parametrize("has_asked", [False, True])
@pytest.mark.parametrize("begun", [b"", b"POST /health HTTP/1.1\r\nHo"])
def test_a_connection_that_stalls_in_its_headers_is_closed(
    connection, monkeypatch, has_asked, begun
):
    if has_asked:
        connection.request("GET", "/health")
        connection.getresponse().read()
    monkeypatch.setattr(capacity, "MAX_HEADER_SECONDS", 0.3)
    if not has_asked:
        connection.connect()
    connection.sock.sendall(b"\r\n" + begun)
    connection.sock.settimeout(30)
    assert connection.sock.recv(1) == b""


def test_the_work_of_a_client_that_has_left_is_dropped(quick_model, monkeypatch):
    released, run, seen = threading.Event(), Signature.__call__, []

    def held(signature, texts):
        seen.extend(texts)
        released.wait(120)
        return run(signature, texts)

    with running(quick_model) as url, concurrent.futures.ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr(Signature, "__call__", held)
        first = thread.submit(call, url + PREDICT, {"instances": ["first"]})
        try:
            eventually(lambda: seen)
            gone = http.client.HTTPConnection(url.removeprefix("http://"))
            gone.request("POST", PREDICT, b'{"instances": ["abandoned"]}')
            call(f"{url}/health")  # By now it has read what was sent before.
            gone.close()
            call(f"{url}/health")
        finally:
            released.set()
        assert first.result()[0] == call(url + PREDICT, {"instances": ["last"]})[0] == 200
    assert seen == [b"first", b"last"]


def test_a_full_queue_is_refused_while_the_model_is_busy(quick_model, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_QUEUED_TEXTS", 3)
    monkeypatch.setattr(capacity, "MAX_QUEUED_BYTES", 1_000)
    entered, released, run = threading.Event(), threading.Event(), Signature.__call__

    def held(signature, texts):
        entered.set()
        released.wait(120)
        return run(signature, texts)

    with running(quick_model) as url, concurrent.futures.ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr(Signature, "__call__", held)
        first = thread.submit(call, url + PREDICT, {"instances": ["a" * 600, "b"]})
        assert entered.wait(120)
        waiting = {"3 texts": ["c", "d"], "1,000 bytes": ["c" * 600]}
        refused = {limit: call(url + PREDICT, {"inputs": x}) for limit, x in waiting.items()}
        alive = call(f"{url}/v1/models/books")[0]
        released.set()
        assert all(s == 503 and limit in a["error"] for limit, (s, a) in refused.items())
        assert alive == first.result()[0] == 200
        assert [call(url + PREDICT, {"inputs": x})[0] for x in waiting.values()] == [200, 200]


def test_a_fault_in_the_model_gives_a_500_and_logs_no_text(url, monkeypatch, capfd, caplog):
    def fail(_, texts):
        raise RuntimeError(f"Cannot read {texts}")

    with monkeypatch.context() as patch:
        patch.setattr(Signature, "__call__", fail)
        status, answer = call(url + PREDICT, {"instances": ["confidential"]})
    assert status == 500 and "Cannot read" in answer["error"]
    logged = "".join(capfd.readouterr()) + caplog.text
    assert "RuntimeError" in logged and "confidential" not in logged
    assert call(url + PREDICT, {"instances": ["a"]})[0] == 200
