"""The files that TensorFlow Serving reads beside a model: warm-up requests and settings."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import tensorflow as tf

WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")
_BATCH_SIZES = (1, 32)
_TEXT = "A first request, in café German or 中文, makes the server prepare its kernels!"

BATCHING = """\
# For --enable_batching --batching_parameters_file=THIS_FILE.
max_batch_size { value: 256 }
batch_timeout_micros { value: 1000 }
max_enqueued_batches { value: 64 }
num_batch_threads { value: 4 }
enable_large_batch_splitting { value: true }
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
    """Writes a `PredictionLog` for each signature and batch size.

    The few fields are encoded here because the package that holds their protos pins an older
    TensorFlow. The tests parse the result with those protos.
    """
    with tf.io.TFRecordWriter(str(version / WARM_UP)) as writer:
        for signature in signatures:
            for size in _BATCH_SIZES:
                texts = tf.make_tensor_proto([_TEXT] * size).SerializeToString()
                model_spec = _field(1, _field(3, signature.encode()))
                inputs = _field(2, _field(1, b"text") + _field(2, texts))
                writer.write(_field(6, _field(1, model_spec + inputs)))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """Encodes a protocol buffer's length-delimited field."""
    length, header = len(payload), [number << 3 | 2]
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + payload
