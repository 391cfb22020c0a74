"""What becomes of the model that training starts from."""

import numpy as np

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.errors import InputError
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving.model_folder import presets
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.training.amending import amended
from keras_capsmlc.training.plan import Choice, choose_start
from keras_capsmlc.training.reading import Read
from keras_capsmlc.training.settings import Settings

_WELL_TAUGHT = 5
_HARMLESS = ("epochs", "min_steps", "blank_is_unlabelled", "mixed_precision")


def start_of(previous: TrainedModel, settings: Settings, texts: Read) -> Choice:
    """Returns whether it is "corrected", "retrained" or only "reused"."""
    old, counts = previous.labels, np.array(previous.training["label_counts"])
    is_given = np.isin(old.codes, list(old.hierarchy.close(texts.training.codes)))
    is_given |= [label.deprecated for label in old]  # Their texts are their heirs' now.
    covered = counts[is_given].sum() / counts.sum() if counts.any() else 1.0
    size = len(texts.training) / max(previous.training["texts"], 1)
    given = texts.training.given.sum(axis=0)
    known = given[np.isin(texts.training.codes, old.codes)].sum() / max(given.sum(), 1)
    start = choose_start(size, covered, known, settings.start_from in presets())
    lacking = np.flatnonzero(~is_given & (counts >= _WELL_TAUGHT))
    if start.value == "retrained" and len(lacking):
        warn(
            f"These texts have no example of {listed(old.codes[x] for x in lacking)}, so the new "
            "model will know such a label by its name alone. Give its texts as another --data."
        )
    return start


def corrected(
    previous: TrainedModel, settings: Settings, texts: Read, progress: Progress
) -> TrainedModel:
    """Returns it with the texts learned too. The options that it was trained with still hold."""
    earlier = previous.settings["options"]
    given = [x for x, value in settings.options.items() if earlier.get(x) != value]
    given += [
        x
        for x in ("single_label", "parents")
        if getattr(settings, x) not in (None, False, previous.settings.get(x))
    ]
    given += ["unlabelled"] * bool(texts.unlabelled) + ["off_topic"] * bool(texts.off_topic)
    if unread := [x for x in given if x not in _HARMLESS]:
        raise InputError(
            f"`{unread[0]}` cannot be honoured, since these texts only correct the earlier model. "
            "Give the earlier texts too, as another --data."
        )
    model = amended(previous, texts, progress)
    model.settings = model.settings | {"start_from": settings.start_from}
    return model
