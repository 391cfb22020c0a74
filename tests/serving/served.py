import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


def runtimes():
    """This TensorFlow and, if `.ci/run` has fetched it, the older one of `compose.yaml`'s image."""
    found = [{"libraries": str(Path(tf.__file__).parent), "version": tf.__version__}]
    if older := os.environ.get("SERVING_TENSORFLOW"):
        compose = (Path(__file__).parents[2] / "compose.yaml").read_text()
        found.append({"libraries": older, "version": re.search("serving:([0-9.]+)", compose)[1]})
    return found


def serve(version, texts, signature="serving_default"):
    """Returns a signature's `[texts, -1]` outputs, from the C++ loader in a process of its own."""
    if sys.platform != "linux":
        pytest.skip("The loader's libraries are named for Linux.")
    graph = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]
    tensors = graph.signature_def[signature]
    job = {
        "model": str(version),
        "texts": texts,
        "input": tensors.inputs["text"].name,
        "outputs": {name: tensor.name for name, tensor in tensors.outputs.items()},
    }
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("c_loader.py")]
    answers = []
    for runtime in runtimes():
        stdin = json.dumps(job | runtime)
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, f"TensorFlow {runtime['version']}: {done.stderr}"
        answers.append(json.loads(done.stdout))
    np.testing.assert_allclose(answers[0]["scores"], answers[-1]["scores"], atol=1e-4)
    return {k: np.reshape(flat, (len(texts), -1)) for k, flat in answers[-1].items()}


def assert_serves_as_it_predicts(classifier, version, texts):
    served, ranking = serve(version, texts), classifier.rank(texts)
    width = served["scores"].shape[1]
    np.testing.assert_allclose(served["scores"], ranking.scores[:, :width], atol=1e-4)
    chosen = [
        set(row[mask]) for row, mask in zip(served["labels"], served["selected"], strict=True)
    ]
    assert chosen == [set(labels) for labels in classifier.predict(texts)]
