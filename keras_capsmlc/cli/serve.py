"""Usage: capsmlc serve --model=DIR_OR_PRESET [--model=...] [--host=127.0.0.1] [--port=8501]

Answers TensorFlow Serving's and Annif's REST routes, and a page on which to try the models. Given
the folder that `export` writes to, it moves to each new version.
"""

import os
import sys

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import start_tensorflow
from keras_capsmlc.serving.server import serve
from keras_capsmlc.serving.versions import VersionFolders


def define_flags(values: shared.Flags) -> None:
    summary = "A model's folder, or a preset's name. Give it again to serve more."
    flags.DEFINE_multi_string("model", None, summary, values, required=True)
    summary = "A model's name in paths, once for each --model. Default: its folder's."
    flags.DEFINE_multi_string("name", None, summary, values)
    summary = "The address to listen on. There is no authentication."
    flags.DEFINE_string("host", "127.0.0.1", summary, values)
    flags.DEFINE_integer("port", 8501, "The port. 0 takes any free one.", 0, 65535, values)
    flags.DEFINE_multi_string("allow_host", [], "Another name that the server goes by.", values)
    flags.DEFINE_multi_string("allow_origin", [], "Another site whose pages may call it.", values)
    summary = "The language of the labels' names. Default: the model's own."
    flags.DEFINE_string("language", None, summary, values)
    shared.define_operating_point(values)


def run(values: shared.Flags) -> None:
    for model in values.model:
        VersionFolders(model)  # A wrong path is named before the wait for TensorFlow.
    if "tensorflow" not in sys.modules:
        # oneDNN builds and keeps a kernel for each shape, and a server's batches have every shape.
        # That costs more time than it saves, and 600 MB or more.
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    start_tensorflow()
    names = "name", "host", "port", "allow_host", "allow_origin", "language"
    serve(values.model, **{name: getattr(values, name) for name in names}, **shared.rule(values))
