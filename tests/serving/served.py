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


def runtime():
    """The older TensorFlow of `compose.yaml`'s image if `.ci/run` has fetched it, or this one."""
    if older := os.environ.get("SERVING_TENSORFLOW"):
        compose = (Path(__file__).parents[2] / "compose.yaml").read_text()
        return {"libraries": older, "version": re.search("serving:([0-9.]+)", compose)[1]}
    return {"libraries": str(Path(tf.__file__).parent), "version": tf.__version__}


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
    job |= runtime()
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    assert done.returncode == 0, f"TensorFlow {job['version']}: {done.stderr}"
    return {k: np.reshape(flat, (len(texts), -1)) for k, flat in json.loads(done.stdout).items()}


def assert_serves_as_it_predicts(classifier, version, texts):
    served, ranking = serve(version, texts), classifier.rank(texts)
    width = served["scores"].shape[1]
    np.testing.assert_allclose(served["scores"], ranking.scores[:, :width], atol=1e-4)
    chosen = [
        set(row[mask]) for row, mask in zip(served["labels"], served["selected"], strict=True)
    ]
    assert chosen == [set(labels) for labels in classifier.predict(texts)]
