import dataclasses
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap

from keras_capsmlc.data.vocabulary.languages import in_language, languages_of
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.pipeline.choosing import MOST_CHOSEN
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.serving.batcher import Function, Outputs
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.client import INPUT
from keras_capsmlc.serving.export_writer import WARM_UP_TEXT
from keras_capsmlc.serving.signatures import servable, spellings

_UNDETERMINED = "und"  # BCP 47's code for a language that nobody has stated.
_decode = np.frompyfunc(bytes.decode, 1, 1)


class Signature:
    """One of a model's functions, from encoded texts to arrays with a row for each text."""

    def __init__(self, function: Any) -> None:
        self._function, self.outputs = function, function.structured_outputs

    def __call__(self, texts: Sequence[bytes]) -> Outputs:
        with tf.device("/CPU:0"):
            found = self._function(tf.constant(texts, tf.string))
        return {
            name: _decode(tensor.numpy()) if tensor.dtype == tf.string else tensor.numpy()
            for name, tensor in found.items()
        }


@dataclasses.dataclass(frozen=True)
class _AtOwnPoint:
    """The default signature at another operating point, which needs no new graph.

    Those of one version and one point are equal, so their requests can share a batch.
    """

    version: "ModelVersion"
    point: OperatingPoint

    def __call__(self, texts: Sequence[bytes]) -> Outputs:
        ranking = self.version.model.rank([x.decode(errors="replace") for x in texts], self.point)
        width, columns = max(MOST_CHOSEN, self.point.top_k or 0), self.version.spellings
        return {
            **{name: column[ranking.labels[:, :width] + 1] for name, column in columns.items()},
            **{name: getattr(ranking, name)[:, :width].copy() for name in ("scores", "selected")},
            **{name: getattr(ranking, name) for name in ("doubt", "needs_review")},
            "review_reason": np.asarray(ranking.review_reason, object),
        }


class ModelVersion:
    """A model that is ready to answer: its signatures are traced, and each has run once.

    They are built as an export's are, from the weights. A `saved_model.pb` is a program, so it is
    never opened.

    Args:
        number: The version's number.
        model: The model, at its operating point.
        language: That of the labels' names. By default, the model's own.

    Raises:
        InputError: The model gives scores that are not numbers.
    """

    def __init__(self, number: int, model: TrainedModel, language: str | None = None) -> None:
        self.number = number
        self.model = model = dataclasses.replace(model, labels=in_language(model.labels, language))
        stated = filter(None, [language, *languages_of(model.labels)])
        self.languages = list(dict.fromkeys(stated)) or [_UNDETERMINED]  # The default comes first.
        self.spellings = {name: np.array(each, object) for name, each in spellings(model).items()}
        self.edition = uuid.uuid4().hex  # A number can come again, with other weights.
        # A traced function does not keep its variables alive, and the module does.
        self._module, functions = servable(model)
        self._signatures = {name: Signature(function) for name, function in functions.items()}
        self.metadata = _metadata(functions)
        for signature in self._signatures.values():
            if not np.isfinite(signature([WARM_UP_TEXT.encode()])["scores"]).all():
                raise InputError("The model's weights are damaged: its scores are not numbers.")

    def signature(self, name: str) -> Signature:
        if name not in self._signatures:
            raise Refusal(
                f'Serving signature name: "{name:.80}" not found in signature def. '
                f"This model has: {', '.join(self._signatures)}."
            )
        return self._signatures[name]

    def at(self, point: Mapping[str, Any]) -> Function:
        """Returns the default signature under these arguments of `set_operating_point`.

        The labels that the server excludes stay excluded.
        """
        excluded = [*self.model.point.exclude, *point.get("exclude", ())]
        return _AtOwnPoint(self, self.model.point_for(**{**point, "exclude": excluded}))


def _metadata(functions: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the signatures, as TensorFlow Serving's metadata route writes them."""
    described, define = SignatureDefMap(), tf.compat.v1.saved_model.predict_signature_def
    for name, function in functions.items():
        with function.graph.as_default():
            definition = define({INPUT: function.inputs[0]}, function.structured_outputs)
        described.signature_def[name].CopyFrom(definition)
    return json_format.MessageToDict(
        described, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
