"""Scores two models on the same labelled texts."""

import warnings
from typing import TYPE_CHECKING

from keras_capsmlc.evaluation import Answers, Comparison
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

    Args:
        old: A fitted classifier, a model's folder or a preset's name.
        new: The same, for the model that may replace it.
        data: Files, a folder or a `Corpus`, of texts that neither has learned from.
        split: A folder's split. The default is `test`.
        names: What to call the two models.
    """
    language = inputs.language_of(data)
    models = inputs.trained(old, language), inputs.trained(new, language)
    names = names or (inputs.name_of(old, "The old model"), inputs.name_of(new, "The new model"))
    records, data_name = inputs.read_split(data, split, models[bool(models[1].columns)])
    texts, labels = [record.text for record in records], inputs.true_labels(records, *models)

    def answers(name: str, model: "TrainedModel") -> Answers:
        with warnings.catch_warnings(record=True, action="always") as caught:
            truth = model.truth(labels)
        for each in caught or ():
            warnings.warn(f"{printable(name)}: {each.message}", stacklevel=1)
        return Answers(
            name, model.rank(texts), truth, model.trained_share(texts), rule_in_words(model)
        )

    before, after = map(answers, names, models)
    for each in (before, after):
        inputs.warn_of_training_texts(each.name, each.trained_share)
    label_names = models[0].labels.names() | models[1].labels.names()
    ids = [record.id for record in records]
    comparison = Comparison(before, after, texts, ids, data_name, label_names)
    if comparison.truths_differ:
        warnings.warn(
            "The two models' hierarchies add different parents to these texts' labels. Each is "
            "scored with its own, so the figures are not strictly comparable.",
            stacklevel=1,
        )
    return comparison
