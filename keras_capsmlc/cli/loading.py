"""Brings in TensorFlow, which takes seconds, once a command's cheap checks have passed."""

import gc
import importlib
import logging
import os
import sys
from typing import TYPE_CHECKING, Any

from keras_capsmlc.cli.flags import Flags, rule
from keras_capsmlc.saving import model_folder

if TYPE_CHECKING:
    from keras_capsmlc.classifier import TextClassifier


def start_tensorflow() -> None:
    """Imports TensorFlow, with no start-up messages unless `TF_CPP_MIN_LOG_LEVEL` is set."""
    os.environ["KERAS_BACKEND"] = "tensorflow"  # The user's own choice is for other programs.
    if "tensorflow" in sys.modules:
        return
    # Its modules last as long as the process, and searching them for garbage takes seconds.
    gc.disable()
    if "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
        _import_quietly()
    importlib.import_module("keras")
    gc.freeze()
    gc.enable()


def _import_quietly() -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Some messages are written before TensorFlow has read that variable.
    stderr, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        importlib.import_module("tensorflow").config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(null)
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)


def remembered_columns(model: str) -> dict[str, Any] | None:
    """Returns the columns that a model was trained on, without loading it."""
    training = model_folder.open_model(model)[1].get("training")
    return training.get("columns") if isinstance(training, dict) else None


def load_classifier(values: Flags) -> "TextClassifier":
    """Opens `--model`, at the operating point that the flags ask for."""
    model_folder.open_model(values.model)
    start_tensorflow()
    from keras_capsmlc.classifier import TextClassifier

    return TextClassifier.load(values.model).set_operating_point(**rule(values))
