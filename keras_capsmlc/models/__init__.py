"""The zoo's networks, as plain Keras models from token ids to each label's probability."""

import importlib
from typing import TYPE_CHECKING, Any

from keras_capsmlc.registration import HOMES

if TYPE_CHECKING:
    from keras_capsmlc.models.capsnet import CapsNet
    from keras_capsmlc.models.cnn import CNN
    from keras_capsmlc.models.fasttext import FastText
    from keras_capsmlc.models.hypercaps import HyperCaps
    from keras_capsmlc.models.lstm import LSTM
    from keras_capsmlc.models.nlpcap import NLPCap
    from keras_capsmlc.models.reggnn import RegGNN
    from keras_capsmlc.models.sgm import SGM
    from keras_capsmlc.models.xmlcnn import XMLCNN

__all__ = ["CNN", "LSTM", "SGM", "XMLCNN", "CapsNet", "FastText", "HyperCaps", "NLPCap", "RegGNN"]


def __getattr__(name: str) -> Any:
    # Each is imported on first use, so that listing the zoo does not wait for TensorFlow.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"keras_capsmlc.{HOMES[name]}"), name)
