import dataclasses
import functools
import uuid
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap

from keras_capsmlc.data.vocabulary.languages import languages_of
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.pipeline.choosing import MOST_CHOSEN
from keras_capsmlc.serving.batcher import Function, Outputs
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.client import INPUT
from keras_capsmlc.serving.server_files import WARM_UP_TEXT
from keras_capsmlc.serving.signatures import servable

if TYPE_CHECKING:
    from keras_capsmlc.classifier import TextClassifier

_decode = np.frompyfunc(bytes.decode, 1, 1)


class Signature:
    """One of a model's functions, from encoded texts to arrays with a row for each text."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __call__(self, texts: Sequence[bytes]) -> Outputs:
        with tf.device("/CPU:0"):
            found = self._function(tf.constant(texts, tf.string))
        return {
            name: _decode(tensor.numpy()) if tensor.dtype == tf.string else tensor.numpy()
            for name, tensor in found.items()
        }

    @property
    def outputs(self) -> dict[str, tf.Tensor]:
        """The symbolic outputs, with their types and shapes."""
        return self._function.structured_outputs

    def describe(self) -> Any:
        """Returns the `SignatureDef` that an export would hold."""
        definition = SignatureDefMap().signature_def[""]
        definition.method_name = tf.saved_model.PREDICT_METHOD_NAME
        inputs = {INPUT: self._function.inputs[0]}
        for infos, tensors in ((definition.inputs, inputs), (definition.outputs, self.outputs)):
            for name, tensor in tensors.items():
                infos[name].name, infos[name].dtype = tensor.name, tensor.dtype.as_datatype_enum
                infos[name].tensor_shape.CopyFrom(tensor.shape.as_proto())
        return definition


@dataclasses.dataclass(frozen=True)
class _AtOwnPoint:
    """The default signature at another operating point, which needs no new graph.

    Those of one version and one point are equal, so their requests can share a batch.
    """

    version: "ModelVersion"
    point: OperatingPoint

    def __call__(self, texts: Sequence[bytes]) -> Outputs:
        model = self.version.classifier.model_
        ranking = model.rank([text.decode(errors="replace") for text in texts], self.point)
        width, spellings = max(MOST_CHOSEN, self.point.top_k or 0), self.version.spellings
        return {
            **{name: column[ranking.labels[:, :width]] for name, column in spellings.items()},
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
        classifier: The model, at its operating point.

    Raises:
        InputError: The model gives scores that are not numbers.
    """

    def __init__(self, number: int, classifier: "TextClassifier") -> None:
        self.number, self.classifier = number, classifier
        self.edition = uuid.uuid4().hex  # A number can come again, with other weights.
        # A traced function does not keep its variables alive, and the module does.
        self._module, functions = servable(classifier.model_)
        self._signatures = {name: Signature(function) for name, function in functions.items()}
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
        model = self.classifier.model_
        excluded = [*model.point.exclude, *point.get("exclude", ())]
        return _AtOwnPoint(self, model.point_for(**{**point, "exclude": excluded}))

    @functools.cached_property
    def spellings(self) -> dict[str, np.ndarray]:
        """The outputs that spell each label. A last, empty one stands for the padding, -1."""
        labels = self.classifier.model_.labels
        columns = {"labels": labels.codes, "names": [x.name or x.code for x in labels]}
        if any(label.notation for label in labels):
            columns["notations"] = [label.notation for label in labels]
        return {name: np.array([*column, ""], object) for name, column in columns.items()}

    @functools.cached_property
    def languages(self) -> list[str]:
        """Those in which the vocabulary names its labels, with that of the usual names first."""
        return languages_of(self.classifier.model_.labels)

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        """The signatures, as TensorFlow Serving's metadata route writes them."""
        described = {name: each.describe() for name, each in self._signatures.items()}
        return json_format.MessageToDict(
            SignatureDefMap(signature_def=described),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
        )
