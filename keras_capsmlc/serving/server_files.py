"""The files that TensorFlow Serving reads beside a model: warm-up requests and settings."""

import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path

from keras_capsmlc.serving.capacity import BATCH_TEXTS, MAX_QUEUED_TEXTS, MAX_REQUEST_TEXTS
from keras_capsmlc.serving.client import predict_request

WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")
WARM_UP_TEXT = "A first request, in café German or 中文, makes the server prepare its kernels!"
_BATCH_SIZES = (1, 32)

BATCHING = f"""\
# For --enable_batching --batching_parameters_file=THIS_FILE.
# A request of more texts than max_batch_size is refused. A smaller one is split to run.
max_batch_size {{ value: {MAX_REQUEST_TEXTS} }}
enable_large_batch_splitting {{ value: true }}
max_execution_batch_size {{ value: {BATCH_TEXTS} }}
batch_timeout_micros {{ value: 1000 }}
max_enqueued_batches {{ value: {MAX_QUEUED_TEXTS // BATCH_TEXTS} }}
num_batch_threads {{ value: 4 }}
"""


def served_name(folder: Path) -> str:
    """Returns the name in the model's URL: its folder's, less what a URL's path cannot hold."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", folder.resolve().name)


def models_config(names: Iterable[str]) -> str:
    """Returns a server's config for models mounted as `/models/NAME`."""
    entries = (
        f"  config {{\n    name: {json.dumps(name)}\n"
        f"    base_path: {json.dumps('/models/' + name)}\n"
        '    model_platform: "tensorflow"\n  }\n'
        for name in names
    )
    return f"model_config_list {{\n{''.join(entries)}}}\n"


def write_warm_up(version: Path, signatures: Iterable[str]) -> None:
    """Writes a `PredictionLog` for each signature and batch size."""
    import tensorflow as tf  # Here, so that `serve` can check its arguments without it.
    from tensorflow_serving.apis import prediction_log_pb2

    with tf.io.TFRecordWriter(str(version / WARM_UP)) as writer:
        for signature, size in itertools.product(signatures, _BATCH_SIZES):
            log, texts = prediction_log_pb2.PredictionLog(), [WARM_UP_TEXT] * size
            log.predict_log.request.CopyFrom(predict_request(texts, signature=signature))
            writer.write(log.SerializeToString())
