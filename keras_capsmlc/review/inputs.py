"""Opens the models and the labelled texts that a call is given."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from keras_capsmlc.data import Corpus, Record
from keras_capsmlc.data.input_file import PathLike
from keras_capsmlc.data.vocabulary.languages import in_language
from keras_capsmlc.errors import InputError

if TYPE_CHECKING:
    from keras_capsmlc.classifier import TextClassifier
    from keras_capsmlc.pipeline.trained_model import TrainedModel

Model: TypeAlias = "TextClassifier | PathLike"
Data: TypeAlias = Corpus | PathLike | Sequence[PathLike]


def trained(model: Model, language: str | None = None) -> "TrainedModel":
    """Returns the model of a fitted classifier, of a folder or of a preset's name.

    Given a `language`, its labels go by their names in that one.
    """
    from keras_capsmlc.classifier import TextClassifier  # Here, as it imports TensorFlow.

    if isinstance(model, str | os.PathLike):
        model = TextClassifier.load(model)
    if not hasattr(model, "model_"):
        raise InputError(f"Expected a fitted classifier or a folder. Received: {model!r:.80}")
    if not language:
        return model.model_
    return dataclasses.replace(model.model_, labels=in_language(model.model_.labels, language))


def language_of(data: Data) -> str | None:
    """Returns the language that was asked for the labels' names."""
    return data.options.language if isinstance(data, Corpus) else None


def name_of(model: Model, default: str) -> str:
    """Returns what a page calls a model."""
    return os.fspath(model) if isinstance(model, str | os.PathLike) else default


def corpus_of(data: Data, model: "TrainedModel") -> Corpus:
    """Opens files with the columns that a model was trained on, where they have them."""
    return data if isinstance(data, Corpus) else Corpus(data, columns=model.columns)


def read_split(corpus: Corpus, split: str | None) -> list[Record]:
    """Returns a file's records, or by default a folder's test split."""
    if not (records := list(corpus.records(split or corpus.default_test_split))):
        raise InputError(f"{corpus.name}: every row is left out, so there is nothing to score.")
    return records


def true_labels(records: Sequence[Record], model: "TrainedModel") -> list[list[str]]:
    """Returns each record's labels as the model spells them, with their ancestors."""
    return [model.labels.hierarchy.close(model.labels.resolve(x.labels)) for x in records]


def excluded(model: "TrainedModel") -> set[str]:
    """Returns the labels that the model's operating point excludes, and those below them."""
    close, codes = model.labels.hierarchy.close, set(model.point.exclude)
    return {label for label in model.classes if codes and not codes.isdisjoint(close([label]))}
