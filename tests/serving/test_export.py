import concurrent.futures
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.serving.client import ask_grpc, ask_rest
from tests.corpus import ODD_TEXTS, make_texts
from tests.serving.served import assert_serves_as_it_predicts, serve
from tests.zoo import KEPT

TEXTS = [*make_texts(20, 5)[0], *ODD_TEXTS]


@pytest.fixture(scope="module")
def version(classifier, tmp_path_factory):
    return classifier.export(tmp_path_factory.mktemp("serving") / "books")


@pytest.fixture(scope="module")
def loaded(version):
    return tf.saved_model.load(str(version))


def test_the_export_answers_as_predict_does_and_loads_back(classifier, version):
    assert_serves_as_it_predicts(classifier, version, TEXTS)
    assert TextClassifier.load(version.parent).predict(TEXTS) == classifier.predict(TEXTS)


def test_an_updated_model_with_a_ridge_is_served_as_it_predicts(tmp_path):
    updated = TextClassifier.load(KEPT / "hypercaps-corrected")
    assert_serves_as_it_predicts(updated, updated.export(tmp_path), ["a new alibi", *TEXTS])


def test_the_explain_signature_gives_the_words_that_explain_does(classifier, version):
    texts = ["", "The Dragon and the dragon of this novel", "quantum theory"]
    served = serve(version, texts, "explain")
    words, weights = (served[name].reshape(3, 5, 10) for name in ("words", "weights"))
    assert not weights[0].any()
    for text, labels, its_words, its_weights in zip(
        texts, served["labels"], words, weights, strict=True
    ):
        for place, evidence in enumerate(classifier.explain(text, top_k=5).to_json()["labels"]):
            expected = [item for item in evidence["words"] if item["weight"] > 0]
            assert labels[place] == evidence["label"]
            assert list(filter(None, its_words[place])) == [item["word"] for item in expected]
            assert its_weights[place].sum() == pytest.approx(
                sum(i["weight"] for i in expected), abs=1e-3
            )


def test_the_graph_calls_no_python_no_compiler_and_no_gpu_library(version):
    graph = (
        SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    )
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    assert {"StaticRegexReplace", "TopKV2"} <= {node.op for node in nodes}
    assert not [n.op for n in nodes if any(s in n.op for s in ("PyFunc", "Xla", "Cudnn", ">"))]
    assert not [
        n.name for n in nodes if "_XlaMustCompile" in n.attr and n.attr["_XlaMustCompile"].b
    ]


def test_the_servers_protos_read_its_files_and_the_warm_up_requests_run(version, loaded):
    config = text_format.Parse((version.parent / "models.config").read_text(), ModelServerConfig())
    assert [(c.name, c.base_path) for c in config.model_config_list.config] == [
        ("books", "/models/books")
    ]

    records = tf.data.TFRecordDataset(str(version / "assets.extra" / "tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(r.numpy()).predict_log.request for r in records]
    assert {r.model_spec.signature_name for r in requests} == set(loaded.signatures)
    for request in requests:
        texts = tf.make_ndarray(request.inputs["text"])
        outputs = loaded.signatures[request.model_spec.signature_name](text=texts)
        assert {len(output) for output in outputs.values()} == {len(texts)}


def test_threads_get_the_same_answers_and_invalid_bytes_are_no_error(loaded):
    signature = loaded.signatures["serving_default"]
    texts = [b"dragon \xff\xfe", *(text.encode() for text in TEXTS)]
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        alone = list(threads.map(lambda text: signature(text=[text])["scores"][0], texts))
    np.testing.assert_allclose(alone, signature(text=texts)["scores"], atol=1e-5)


def test_a_new_version_has_its_own_operating_point_and_a_failed_or_killed_one_leaves_nothing(
    quick_model, version, tmp_path, monkeypatch
):
    classifier = TextClassifier.load(quick_model)
    folder = shutil.copytree(version.parent, tmp_path / "books")
    (folder / "models.config").write_text("# mine")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    killed = Path(tempfile.mkdtemp(".partial", ".", folder))
    (killed / "saved_model.pb").write_text("half")
    assert classifier.set_operating_point(top_k=3).export(folder) == folder / "2"
    assert not killed.exists()
    counts = serve(folder / "2", TEXTS)["selected"].sum(axis=1)
    assert counts.tolist() == [3 * bool(text.strip()) for text in TEXTS]

    def fail_while_checking(*_):
        assert sorted(path.name for path in folder.glob("[0-9]*")) == ["1", "2"]
        raise OSError("No space left on device")

    monkeypatch.setattr("keras_capsmlc.serving.export_writer.manifest_of", fail_while_checking)
    with pytest.raises(InputError, match="No space"):
        TextClassifier.load(quick_model).export(folder)
    assert {path.name for path in folder.iterdir()} == {
        "1",
        "2",
        "models.config",
        "batching.config",
    }
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="No server is installed.")
def test_the_real_server(classifier, version):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        grpc_port, rest_port = a.getsockname()[1], b.getsockname()[1]
    command = [
        *("tensorflow_model_server", f"--port={grpc_port}", f"--rest_api_port={rest_port}"),
        *("--model_name=books", f"--model_base_path={version.parent}", "--enable_batching"),
        f"--batching_parameters_file={version.parent / 'batching.config'}",
    ]
    with subprocess.Popen(command) as server:
        try:
            for _ in range(60):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", rest_port)) == 0:
                        break
                time.sleep(1)
            for ask, port in ((ask_rest, rest_port), (ask_grpc, grpc_port)):
                answers = ask(f"127.0.0.1:{port}", "books", TEXTS)
                chosen = [np.compress(a["selected"], a["labels"]).tolist() for a in answers]
                assert chosen == classifier.predict(TEXTS)
        finally:
            server.kill()
