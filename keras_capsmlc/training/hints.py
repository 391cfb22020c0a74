"""What a user must do to get a model, and could do to get a better one."""

import warnings

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Ranking
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.job import Split
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.plan import FEW_TEXTS, Plan
from keras_capsmlc.training.settings import Settings

_MANY_UNANSWERED, _TOO_FEW_TO_JUDGE = 0.25, 50


def hints(settings: Settings, plan: Plan, split: Split, labels: Labels, held: Ranking) -> list[str]:
    """Returns those that apply to this run, given its answers for the held-out texts."""
    found = []
    if "linear" in plan.sources and not plan.encoder and len(split) <= FEW_TEXTS:
        found.append(
            "With so few texts, --encoder=auto is likely to add several points of micro-F1, and "
            "about 10 if they are short. It downloads a model, and predicts more slowly."
        )
    all_labelled = split.labels.sum(axis=1).all() and len(labels) > 1
    if all_labelled and not _with_several(split, labels).size and not settings.single_label:
        found.append("Every text has one label. --single_label would give each exactly one.")
    unanswered = np.mean(~held.selected.any(axis=1))
    if not plan.trainer.calibrate and unanswered > _MANY_UNANSWERED:
        found.append(
            f"{unanswered:.0%} of the held-out texts got no label, since raw scores are cut at "
            "0.5. --options=calibrate=true would choose a threshold for these texts."
        )
    return found


def require_trainable(settings: Settings, split: Split, labels: Labels, unlabelled: Texts) -> None:
    """Raises `InputError` if the texts do not suit the settings."""
    if settings.distil and not len(unlabelled):
        raise InputError("`distil` needs `unlabelled` texts, on which the encoder teaches.")
    if settings.single_label:
        require_single_labels(split, labels)


def require_single_labels(split: Split, labels: Labels) -> None:
    """Raises `InputError` if a text has more than one label and its ancestors."""
    if len(several := _with_several(split, labels)):
        raise InputError(
            f"`single_label` gives a text one label, or one path of the hierarchy, but "
            f"{len(several):,} training texts have more, such as "
            f"{split.texts.string(several[0])[:60]!r}."
        )


def warn_if_few(judges: int, is_folded: bool) -> None:
    """Warns where the texts that judge a model are too few to trust."""
    if judges < _TOO_FEW_TO_JUDGE:
        advice = "Label more." if is_folded else "Let every text count with --options=folds=5."
        warnings.warn(
            f"Only {judges} texts judge this model, which is too few to trust its figures or its "
            f"threshold. {advice}",
            stacklevel=2,
        )


def _with_several(split: Split, labels: Labels) -> np.ndarray:
    """Returns the texts that have more than one label and its ancestors."""
    lineage = np.array([1 + len(labels.hierarchy.ancestors(code)) for code in labels.codes])
    longest = (split.labels * lineage).tocsr().max(axis=1).toarray().reshape(-1)
    return np.flatnonzero(np.diff(split.labels.indptr) > longest)
