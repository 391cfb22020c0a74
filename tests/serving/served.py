import functools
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


@functools.cache
def loader():
    """Starts `c_loader.py`, which ends with this process.

    It has the older TensorFlow of `compose.yaml`'s image if `.ci/run` has fetched it, or this one.
    """
    runtime = [Path(tf.__file__).parent, tf.__version__]
    if older := os.environ.get("SERVING_TENSORFLOW"):
        compose = (Path(__file__).parents[2] / "compose.yaml").read_text()
        runtime = [older, re.search("serving:([0-9.]+)", compose)[1]]
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("c_loader.py"), *runtime]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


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
    print(json.dumps(job), file=loader().stdin, flush=True)
    if not (answer := loader().stdout.readline()):
        loader.cache_clear()
        pytest.fail("The loader has stopped. Its reason is on standard error.")
    return {name: np.reshape(flat, (len(texts), -1)) for name, flat in json.loads(answer).items()}


def assert_serves_as_it_predicts(classifier, version, texts):
    served, ranking = serve(version, texts), classifier.rank(texts)
    width = served["scores"].shape[1]
    np.testing.assert_allclose(served["scores"], ranking.scores[:, :width], atol=1e-4)
    chosen = [
        set(row[mask]) for row, mask in zip(served["labels"], served["selected"], strict=True)
    ]
    assert chosen == [set(labels) for labels in ranking.chosen(classifier.model_.classes)]
