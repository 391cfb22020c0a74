"""Capsule layers. Each is masked, serialisable and written in `keras.ops`."""

import importlib
from typing import Any

from keras_capsmlc.layers.adaptive_routing import AdaptiveRouting
from keras_capsmlc.layers.candidate_scores import CandidateScores
from keras_capsmlc.layers.capsule_length import CapsuleLength
from keras_capsmlc.layers.class_caps import ClassCaps
from keras_capsmlc.layers.compression import Compression
from keras_capsmlc.layers.fixed_length import FixedLength
from keras_capsmlc.layers.global_caps import GlobalCaps
from keras_capsmlc.layers.hyperbolic_caps import HyperbolicCaps
from keras_capsmlc.layers.label_caps import LabelCaps
from keras_capsmlc.layers.label_readout import LabelReadout
from keras_capsmlc.layers.local_caps import LocalCaps
from keras_capsmlc.layers.mention_caps import MentionCaps
from keras_capsmlc.layers.primary_caps import PrimaryCaps
from keras_capsmlc.layers.true_labels import showing_labels

__all__ = [
    "AdaptiveRouting",
    "CandidateScores",
    "CapsuleLength",
    "ClassCaps",
    "Compression",
    "FixedLength",
    "GlobalCaps",
    "HyperbolicCaps",
    "LabelCaps",
    "LabelReadout",
    "LocalCaps",
    "MentionCaps",
    "PrimaryCaps",
    "TextPreprocessor",  # noqa: F822
    "showing_labels",
]


def __getattr__(name: str) -> Any:
    # It needs TensorFlow, which the other layers do not.
    if name != "TextPreprocessor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("keras_capsmlc.fitting.preprocessor").TextPreprocessor
