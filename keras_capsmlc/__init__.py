"""Capsule networks for multi-label and hierarchical text classification."""

import importlib
from typing import TYPE_CHECKING, Any

from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.registration import register_with_keras

if TYPE_CHECKING:
    from keras_capsmlc.classifier import TextClassifier
    from keras_capsmlc.estimator import SklearnClassifier
    from keras_capsmlc.models.capsnet import CapsNet
    from keras_capsmlc.models.hypercaps import HyperCaps
    from keras_capsmlc.models.text_model import TextModel
    from keras_capsmlc.review.batch_tagger import BatchTagger
    from keras_capsmlc.serving.server import serve

__version__ = "0.4.0"

__all__ = [
    "BatchTagger",
    "CapsNet",
    "Hierarchy",
    "HyperCaps",
    "InputError",
    "Label",
    "Labels",
    "SklearnClassifier",
    "TextClassifier",
    "TextModel",
    "TrainingStopped",
    "serve",
]

# These are imported on first use, so that reading files does not wait for TensorFlow.
_HOMES = {
    "BatchTagger": "review.batch_tagger",
    "CapsNet": "models.capsnet",
    "HyperCaps": "models.hypercaps",
    "SklearnClassifier": "estimator",
    "TextClassifier": "classifier",
    "TextModel": "models.text_model",
    "serve": "serving.server",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def _read_labels(*arguments: Any) -> Labels:
    from keras_capsmlc.data import read_labels

    return read_labels(*arguments)


Labels._reader = _read_labels
register_with_keras()
