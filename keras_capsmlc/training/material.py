"""What a user gives a run to learn from, and the one pass in which it is read."""

import dataclasses
import hashlib
import itertools
import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from keras_capsmlc.data import Record
from keras_capsmlc.data.record import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.job import FEW_TEXTS
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.holdout import Holdout
from keras_capsmlc.training.reading import Labelled
from keras_capsmlc.training.settings import Plan

_TOO_FEW_TO_JUDGE = 50


@dataclasses.dataclass(frozen=True)
class Material:
    """Each stream is read once.

    Attributes:
        records: The training texts.
        validation: Others, if the user has set any aside.
        unlabelled: Texts that nobody has labelled.
        vocabulary: Labels that belong to the model, with or without texts.
        find_hierarchy: Called once `records` are read, since their labels may imply it.
        find_columns: Likewise, returns the columns of the table that they came from.
    """

    records: Iterable[Record]
    validation: Iterable[Record] | None = None
    unlabelled: Iterable[str] = ()
    vocabulary: Labels = dataclasses.field(default_factory=Labels)
    find_hierarchy: Callable[[], Hierarchy | None] = lambda: None
    find_columns: Callable[[], dict[str, Any] | None] = lambda: None


@dataclasses.dataclass(frozen=True)
class Read:
    """The texts, on disk. With no `validation`, the run is cross-validated."""

    training: Labelled
    validation: Labelled | None
    unlabelled: Texts

    def summary(self, labels: int, trained: int) -> str:
        """Returns the counts of the texts, the labels and those that have texts, as a sentence."""
        held = self.validation and f"{len(self.validation.texts):,} validation texts"
        others = f" ({labels - trained:,} with no texts)" * (labels > trained)
        texts = f"{len(self.training.texts):,} training texts, {held or 'cross-validated'}"
        return f"{texts}, {labels:,} labels{others}."

    def identity(self, labels: Labels) -> dict[str, Any]:
        """Returns what a run must have in common with one that it resumes."""
        words = [dataclasses.astuple(label)[:4] for label in labels]
        return {
            "texts": [part and part.digest for part in (self.training, self.validation)],
            "unlabelled": hashlib.sha256(self.unlabelled.strings.values.data).hexdigest(),
            "labels": hashlib.sha256(json.dumps(words).encode()).hexdigest(),
            "hierarchy": labels.hierarchy.edges,
        }


def read(material: Material, plan: Plan, seed: int, progress: Progress) -> Read:
    """Reads the texts. It sets some aside, unless the user has or they are too few to spare."""
    blank: list[str] = []
    records, held = iter(material.records), material.validation
    if plan.trainer.blank_is_unlabelled:
        records, held = _labelled(records, blank), held and _labelled(held, [])
    first = list(itertools.islice(records, FEW_TEXTS + 1))
    records, holdout = itertools.chain(first, records), None
    if plan.trainer.folds is not None:
        records, held = itertools.chain(records, held or ()), None
    elif held is None and (len(first) > FEW_TEXTS or not plan.folds_few_texts):
        holdout = Holdout(seed)
        records = holdout.training(records)
    training = Labelled.read(records, progress)
    if not training.codes:
        raise InputError("Training needs texts with labels, and none has any.")
    held = holdout.validation() if holdout else held
    validation = None if held is None else Labelled.read(held, progress)
    _describe_blanks([training, validation], len(blank), progress)
    others = (text for text in itertools.chain(blank, material.unlabelled) if text.strip())
    return Read(
        training, validation and _usable(validation, training), Texts.read(chunks(others, str))
    )


def _labelled(records: Iterable[Record], blank: list[str]) -> Iterator[Record]:
    for record in records:
        if record.labels:
            yield record
        else:
            blank.append(record.text)


def _describe_blanks(parts: list[Labelled | None], moved: int, progress: Progress) -> None:
    if moved:
        progress.say(f"{moved:,} texts have no label, and are taken as unlabelled.")
    if count := sum(part.blank for part in parts if part is not None):
        progress.say(
            f"{count:,} texts have no label, and are taken as having none. If nobody has labelled "
            "them yet, add --blank_is_unlabelled."
        )


def _usable(validation: Labelled, training: Labelled) -> Labelled:
    if set(validation.codes).isdisjoint(training.codes):
        warnings.warn(
            "No validation text has a training label, so the training texts stand in. The "
            "probabilities and the validation figures will be too high: add more texts.",
            stacklevel=2,
        )
        return training
    return validation


def warn_if_few(judges: int, is_folded: bool) -> None:
    """Warns where the texts that judge a model are too few to trust."""
    if judges < _TOO_FEW_TO_JUDGE:
        advice = "Label more." if is_folded else "Let every text count with --options=folds=5."
        warnings.warn(
            f"Only {judges} texts judge this model, which is too few to trust its figures or its "
            f"threshold. {advice}",
            stacklevel=2,
        )
