"""Opens format 3, whose operating point does not say what the user asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_capsmlc.evaluation.operating_point import supported_precisions
from keras_capsmlc.pipeline.trained_model import TrainedModel, trials_of
from keras_capsmlc.saving import format_4
from keras_capsmlc.saving.manifest import check_manifest


def assemble(manifest: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> TrainedModel:
    """Returns the model that was saved as `manifest` and `arrays`."""
    return format_4.assemble(translated(manifest), arrays)


def translated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns the format 4 manifest of the same model."""
    point, training = manifest["operating_point"] | {"asked": {}}, dict(manifest["training"])
    check_manifest(manifest | {"operating_point": point})
    training.pop("sketches", None)  # They told a training text from another.
    training["holds_lone_words"] = training["texts"] > 0
    point = point | {"asked": _asked(point, training)}
    sources = [
        each | {"kind": "shortlist_capsules"} if each["kind"] == "word_capsules" else each
        for each in manifest["pipeline"]["sources"]
    ]
    pipeline = manifest["pipeline"] | {"sources": sources}
    return manifest | {"operating_point": point, "training": training, "pipeline": pipeline}


def _asked(point: dict[str, Any], training: Any) -> dict[str, Any]:
    """Returns the arguments of `set_operating_point` that lead to this point."""
    asked = {"exclude": point["exclude"]} if point["exclude"] else {}
    curve = training["precision_curve"]
    if point["top_k"] is not None:
        return asked | {"top_k": point["top_k"]}
    if point["only_familiar"]:
        supported = supported_precisions(curve, trials_of(training))
        nearest = np.abs(np.transpose(curve)[0] - point["threshold"]).argmin()
        return asked | {"precision": float(supported[nearest])}
    is_raw = (point["threshold"], point["allow_empty"]) == (0.5, True)
    # A threshold that training chose has many digits, and one that a person typed has few.
    if curve and not is_raw and round(point["threshold"], 4) == point["threshold"]:
        asked |= {"threshold": point["threshold"]}
    if point["allow_empty"] and not (is_raw or training.get("knows_none")):
        asked |= {"allow_empty": True}
    return asked
