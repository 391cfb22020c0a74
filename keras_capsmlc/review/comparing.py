"""Scores two models on the same labelled texts."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from keras_capsmlc.evaluation import Answers, Comparison, Truth
from keras_capsmlc.evaluation.measures import restricted
from keras_capsmlc.review import inputs
from keras_capsmlc.review.evaluating import rule_in_words
from keras_capsmlc.support.printable import printable

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel


def compare(
    old: inputs.Model,
    new: inputs.Model,
    data: inputs.Data,
    split: str | None = None,
    names: tuple[str, str] | None = None,
) -> Comparison:
    """Says whether a new model is better than an old one. Each keeps its own operating point.

    Both are judged on the same labels. So a label that either excludes is left out for both, and
    so is a parent on which their hierarchies disagree, if that changes any text's true labels.

    Args:
        old: A fitted classifier, a model's folder or a preset's name.
        new: The same, for the model that may replace it.
        data: Files, a folder or a `Corpus`, of texts that neither has learned from.
        split: A folder's split. The default is `test`.
        names: What to call the two models.

    Returns:
        Both models' answers, and what changed.
    """
    language = inputs.language_of(data)
    models = inputs.trained(old, language), inputs.trained(new, language)
    names = names or (inputs.name_of(old, "The old model"), inputs.name_of(new, "The new model"))
    records, data_name = inputs.read_split(data, split, models[bool(models[1].columns)])
    texts = [record.text for record in records]
    truths = [inputs.true_labels(records, model) for model in models]
    left_out = _disputed_parents(models, truths).union(*map(inputs.excluded, models))

    def answers(name: str, model: "TrainedModel", truth: list[list[str]]) -> Answers:
        is_kept = np.array([label not in left_out for label in model.classes])
        kept = ([label for label in labels if label not in left_out] for labels in truth)
        with warnings.catch_warnings(record=True, action="always") as caught:
            numbered = Truth.of(kept, model.classes, is_kept * model.training["label_counts"])
        for each in caught or ():
            warnings.warn(f"{printable(name)}: {each.message}", stacklevel=1)
        ranking, share = model.rank(texts), model.trained_share(texts)
        if left_out:
            ranking = restricted(ranking, is_kept, model.pipeline.width)
        inputs.warn_of_training_texts(name, share)
        return Answers(name, ranking, numbered, share, rule_in_words(model))

    before, after = map(answers, names, models, truths)
    label_names = models[0].labels.names() | models[1].labels.names()
    ids = [record.id for record in records]
    return Comparison(before, after, texts, ids, data_name, label_names, sorted(left_out))


def _disputed_parents(
    models: Sequence["TrainedModel"], truths: Sequence[list[list[str]]]
) -> set[str]:
    """Returns the labels that stand above some label in only one of the two hierarchies."""
    if all(set(a) == set(b) for a, b in zip(*truths, strict=True)):
        return set()
    old, new = (model.labels.hierarchy.ancestors for model in models)
    labels = set(models[0].classes).intersection(models[1].classes).union(*truths[0], *truths[1])
    return {parent for label in labels for parent in set(old(label)) ^ set(new(label))}
