"""Scores one model on labelled texts."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_capsmlc.data import Corpus
from keras_capsmlc.evaluation import OperatingPoint, Ranking, Report
from keras_capsmlc.reports.page import counted
from keras_capsmlc.review import inputs
from keras_capsmlc.support.printable import beside

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel

_MOST_READINGS = 5


def evaluate(
    model: inputs.Model,
    data: inputs.Data,
    split: str | None = None,
    name: str | None = None,
    exclude: Iterable[str] | None = None,
    **rule: Any,
) -> Report:
    """Ranks labelled texts with a model and with its baseline.

    Args:
        model: A fitted classifier, a model's folder or a preset's name. It is left as it is.
        data: Files, a folder or a `Corpus`.
        split: A folder's split. The default is `test`.
        name: What the page calls the model.
        exclude: Labels to leave out of the answers, and out of the true labels too.
        **rule: `threshold`, `top_k`, `allow_empty` or `precision`, as `set_operating_point` takes
            them. The rule holds for the baseline too. Under a `precision`, the baseline gives as
            many labels as the model.

    Returns:
        The answers and their figures, which the functions of `keras_capsmlc.reports` show.
    """
    opened = inputs.trained(model, inputs.language_of(data))
    name = name or inputs.name_of(model, "The model")
    point = opened.point_for(exclude, **rule)
    corpus = data if isinstance(data, Corpus) else Corpus(data, columns=opened.columns)
    records, data_name = inputs.read_split(corpus, split, opened)
    opened = dataclasses.replace(opened, point=point)
    texts, precision = [record.text for record in records], rule.pop("precision", None)
    ranking, baseline, is_matched = opened.rank(texts), None, False
    choosable = {"Model": _choosable(opened, texts, ranking)}
    if (linear := opened.baseline()) is not None:
        linear.point = dataclasses.replace(linear.point, top_k=point.top_k)
        baseline, is_matched = linear.rank(texts, linear.point_for(**rule)), point.only_familiar
        choosable["Baseline"] = _choosable(linear, texts, baseline)
        if is_matched:
            baseline = _surest(baseline, choosable["Baseline"], int(ranking.selected.sum()))
    true, excluded = inputs.true_labels(records, opened), inputs.excluded(opened)
    report = Report(
        model_name=name,
        data_name=data_name,
        texts=texts,
        ranking=ranking,
        truth=opened.truth([[x for x in labels if x not in excluded] for labels in true]),
        hierarchy=opened.hierarchy,
        baseline=baseline,
        validation=opened.training["validation"],
        history=opened.training["history"],
        label_vectors=_label_vectors(opened),
        train_size=opened.training["texts"],
        label_names=opened.labels.names(),
        trained_share=opened.trained_share(texts),
        single_label=opened.single_label,
        settings={"Chosen": rule_in_words(opened, precision)} | _how_read(corpus, split),
        precision=precision,
        choosable=choosable,
        matched_baseline=is_matched,
    )
    inputs.warn_of_training_texts(name, report.trained_share)
    return report


def rule_in_words(model: "TrainedModel", precision: float | None = None) -> str:
    """Says which labels a model chooses. `precision` is the one that its threshold aims at."""
    point, best = model.point, "label and its ancestors" if model.hierarchy else "label"
    reaching = f"{point.threshold:.3f} or more"
    if point.top_k is not None:
        words = f"Each text's best {counted(point.top_k, 'label')}."
    elif model.single_label and point.allow_empty:
        words = f"Each text's best {best}, with a score of {reaching}."
    elif model.single_label:
        words = f"Each text's best {best}."
    elif point.allow_empty:
        words = f"The labels that score {reaching}. A text may get none."
    else:
        words = f"Each text's best label, and all that score {reaching}."
    if precision is not None:
        words += f" That threshold aims at a precision of {100 * precision:g}%."
    if point.only_familiar:
        words += " A text that is unlike the training texts gets no label."
    if point.exclude:
        names = model.labels.names()
        excluded = ", ".join(beside(label, names) for label in point.exclude)
        words += f" These and the labels below them are neither chosen nor scored: {excluded}."
    return words


def _how_read(corpus: Corpus, split: str | None) -> dict[str, str]:
    options = dataclasses.asdict(corpus.options).items()
    found = {
        "Split": (split or corpus.default_test_split) if len(corpus.splits) > 1 else "",
        "Read": " ".join(map(str, corpus.readings[-_MOST_READINGS:])),
        "Options": ", ".join(f"{name}={value!r}" for name, value in options if value),
    }
    return {heading: words for heading, words in found.items() if words}


def _label_vectors(model: "TrainedModel") -> np.ndarray | None:
    """Returns the first source's that has any. A label with no texts has learned none."""
    for source in model.pipeline.sources.values():
        if (vectors := source.label_vectors()) is not None:
            textless = len(model.classes) - len(vectors)
            return np.pad(vectors, [(0, textless), (0, 0)], constant_values=np.nan)
    return None


def _choosable(model: "TrainedModel", texts: list[str], ranking: Ranking) -> np.ndarray:
    """Returns which ranked labels the model would choose at a threshold of 0."""
    if model.single_label and model.hierarchy:  # The best path need not rank first.
        if model.point.allow_empty or model.point.top_k:
            ranking = model.rank(texts, OperatingPoint(0, exclude=model.point.exclude))
        return ranking.selected
    most = 1 if model.single_label else model.most_chosen
    is_early = np.arange(ranking.labels.shape[1]) < most
    return np.outer(ranking.review_reason != "no text", is_early) & (ranking.labels >= 0)


def _surest(ranking: Ranking, choosable: np.ndarray, count: int) -> Ranking:
    """Chooses the `count` labels that score highest, over all the texts."""
    cells = np.flatnonzero(choosable)
    selected = np.zeros_like(choosable)
    selected.flat[cells[np.argsort(-ranking.scores.flat[cells], kind="stable")[:count]]] = True
    return dataclasses.replace(ranking, selected=selected)
