"""Gathers what a report shows about a model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from keras_capsmlc.evaluation import Report

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel


def report_of(
    model: "TrainedModel",
    texts: Sequence[str],
    label_lists: Sequence[Sequence[str]],
    name: str,
    data_name: str,
) -> Report:
    """Ranks labelled texts with the model and with its baseline."""
    baseline = model.baseline()
    vectors = (source.label_vectors() for source in model.pipeline.sources.values())
    return Report(
        model_name=name,
        data_name=data_name,
        texts=texts,
        ranking=model.rank(texts),
        truth=model.truth(label_lists),
        hierarchy=model.hierarchy,
        baseline=None if baseline is None else baseline.rank(texts),
        validation=model.training["validation"],
        history=model.training["history"],
        label_vectors=next((each for each in vectors if each is not None), None),
        train_size=model.training["texts"],
    )
