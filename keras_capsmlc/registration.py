"""Lets `keras.saving.load_model` find this package's classes after a bare `import keras_capsmlc`.

Keras knows only classes whose modules have been imported, and importing ours means waiting for
TensorFlow, which reading a file or printing help should not. So once Keras is there, each class
gets a stand-in that imports it on first use.
"""

import dataclasses
import importlib
import importlib.util
import sys
from typing import Any

HOMES = {
    "LabelCooccurrence": "initializers",
    "AdaptiveRouting": "layers.adaptive_routing",
    "CandidateCaps": "saving.format_3_capsules",
    "CandidateScores": "layers.candidate_scores",
    "CapsuleLength": "layers.capsule_length",
    "ClassCaps": "layers.class_caps",
    "Compression": "layers.compression",
    "FixedLength": "layers.fixed_length",
    "GlobalCaps": "layers.global_caps",
    "HyperbolicCaps": "layers.hyperbolic_caps",
    "JoinCapsules": "models.hypercaps_parts",
    "LabelCaps": "layers.label_caps",
    "MentionCaps": "layers.mention_caps",
    "LabelReadout": "layers.label_readout",
    "LeadGain": "layers.lead_gain",
    "LocalCaps": "layers.local_caps",
    "PrimaryCaps": "layers.primary_caps",
    "TextConv": "layers.text_conv",
    "WordTable": "layers.word_table",
    "TextPreprocessor": "fitting.preprocessor",
    "TextModel": "models.text_model",
    "LazyAdam": "fitting.optimizer",
    "CrossEntropy": "losses",
    "MarginLoss": "losses",
    "NDCGAtK": "metrics",
    "PrecisionAtK": "metrics",
    "CapsNet": "models.capsnet",
    "CNN": "models.cnn",
    "ChunkMaxPooling": "models.baseline_layers",
    "GatedMix": "models.baseline_layers",
    "MaxOverTime": "models.baseline_layers",
    "NgramFeatures": "models.baseline_layers",
    "PackTokens": "models.baseline_layers",
    "TokenMean": "models.baseline_layers",
    "HashedBigrams": "models.fasttext",
    "FastText": "models.fasttext",
    "HyperCaps": "models.hypercaps",
    "LSTM": "models.lstm",
    "TiedDropoutCell": "models.lstm",
    "CompressedNgramCaps": "models.nlpcap_layers",
    "KDERouting": "models.nlpcap_layers",
    "NLPCap": "models.nlpcap",
    "CooccurrencePenalty": "models.reggnn",
    "RegGNN": "models.reggnn",
    "LabelDecoderCell": "models.sgm_decoder",
    "LabelSequence": "models.sgm_decoder",
    "LabelTree": "models.linear.label_tree",
    "SparseRidge": "models.linear.sparse_ridge",
    "SGM": "models.sgm",
    "ReverseTokens": "models.sgm",
    "ShortlistCaps": "saving.format_3_capsules",
    "SLEEC": "models.sleec",
    "XMLCNN": "models.xmlcnn",
    "TopLayers": "encoders.top_layers",
}
"""The module of each class that is registered with Keras. A name here is never changed."""


def register_with_keras() -> None:
    """Registers the stand-ins now or, if Keras has not been imported, when it is."""
    if "keras" in sys.modules:
        _register(sys.modules["keras"])
    else:
        sys.meta_path.insert(0, _AfterKeras())


@dataclasses.dataclass(frozen=True)
class _StandIn:
    module: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(self.module), self.name).from_config(config)


def _register(keras: Any) -> None:
    known = keras.saving.get_custom_objects()
    for name, module in HOMES.items():
        known.setdefault(f"keras_capsmlc>{name}", _StandIn(f"keras_capsmlc.{module}", name))


class _AfterKeras:
    """An import hook that leaves Keras' own loader to do the work, and then registers."""

    def __init__(self) -> None:
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "keras" or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: Any) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register
        return spec
