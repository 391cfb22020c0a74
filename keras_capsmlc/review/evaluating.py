"""Scores one model on labelled texts, or two on the same ones."""

import dataclasses
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_capsmlc.data import Corpus
from keras_capsmlc.evaluation import Answers, Comparison, OperatingPoint, Ranking, Report, Truth
from keras_capsmlc.evaluation.measures import restricted
from keras_capsmlc.evaluation.report import TRAINED_ON_THESE
from keras_capsmlc.reports.page import counted
from keras_capsmlc.review import inputs
from keras_capsmlc.support.printable import beside, printable
from keras_capsmlc.support.progress import Progress

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel

_MOST_READINGS = 5


def evaluate(
    model: inputs.Model,
    data: inputs.Data,
    split: str | None = None,
    name: str | None = None,
    exclude: Iterable[str] | None = None,
    verbose: bool = False,
    **rule: Any,
) -> Report:
    """Ranks labelled texts with a model and with its baseline.

    Args:
        model: A fitted classifier, a model's folder or a preset's name. It is left as it is.
        data: Files, a folder or a `Corpus`.
        split: A folder's split. The default is `test`.
        name: What the page calls the model.
        exclude: Labels to leave out of the answers, and out of the true labels too.
        verbose: Whether to show progress on standard error.
        **rule: `threshold`, `top_k`, `allow_empty` or `precision`, as `set_operating_point` takes
            them. The rule holds for the baseline too. Under a `precision`, the baseline gives as
            many labels as the model.

    Returns:
        The answers and their figures, which the functions of `keras_capsmlc.reports` show.
    """
    opened = inputs.trained(model, inputs.language_of(data))
    name = name or inputs.name_of(model, "The model")
    point = opened.point_for(exclude, **rule)
    corpus = inputs.corpus_of(data, opened)
    records = inputs.read_split(corpus, split)
    opened = dataclasses.replace(opened, point=point)
    texts, precision = [record.text for record in records], rule.pop("precision", None)
    ranking, baseline, is_matched = _ranked(opened, texts, name, verbose), None, False
    choosable = {"Model": _choosable(opened, texts, ranking)}
    if (linear := opened.baseline()) is not None:
        linear.point = dataclasses.replace(linear.point, top_k=point.top_k)
        baseline = _ranked(linear, texts, "the baseline", verbose, linear.point_for(**rule))
        is_matched = point.only_familiar
        choosable["Baseline"] = _choosable(linear, texts, baseline)
        if is_matched:
            baseline = _surest(baseline, choosable["Baseline"], int(ranking.selected.sum()))
    true, excluded = inputs.true_labels(records, opened), inputs.excluded(opened)
    return Report(
        model_name=name,
        data_name=corpus.name,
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
        trained_share=_trained_share(opened, name, texts),
        single_label=opened.single_label,
        settings={"Chosen": _rule_in_words(opened, precision)} | _how_read(corpus, split),
        precision=precision,
        choosable=choosable,
        matched_baseline=is_matched,
    )


def compare(
    old: inputs.Model,
    new: inputs.Model,
    data: inputs.Data,
    split: str | None = None,
    names: tuple[str, str] | None = None,
    verbose: bool = False,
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
        verbose: Whether to show progress on standard error.

    Returns:
        Both models' answers, and what changed.
    """
    language = inputs.language_of(data)
    models = inputs.trained(old, language), inputs.trained(new, language)
    names = names or (inputs.name_of(old, "The old model"), inputs.name_of(new, "The new model"))
    corpus = inputs.corpus_of(data, models[1] if models[1].columns else models[0])
    records = inputs.read_split(corpus, split)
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
        ranking, share = _ranked(model, texts, name, verbose), _trained_share(model, name, texts)
        if left_out:
            ranking = restricted(ranking, is_kept, model.pipeline.width)
        return Answers(name, ranking, numbered, share, _rule_in_words(model))

    before, after = map(answers, names, models, truths)
    label_names = models[0].labels.names() | models[1].labels.names()
    ids = [record.id for record in records]
    return Comparison(before, after, texts, ids, corpus.name, label_names, sorted(left_out))


def _ranked(
    model: "TrainedModel",
    texts: Sequence[str],
    name: str,
    verbose: bool,
    point: OperatingPoint | None = None,
) -> Ranking:
    with Progress(verbose).bar(f"Scoring {printable(name)}", total=len(texts)) as bar:
        return model.rank(texts, point, bar.update)


def _disputed_parents(
    models: Sequence["TrainedModel"], truths: Sequence[list[list[str]]]
) -> set[str]:
    """Returns the labels that stand above some label in only one of the two hierarchies."""
    if all(set(a) == set(b) for a, b in zip(*truths, strict=True)):
        return set()
    old, new = (model.labels.hierarchy.ancestors for model in models)
    labels = set(models[0].classes).intersection(models[1].classes).union(*truths[0], *truths[1])
    return {parent for label in labels for parent in set(old(label)) ^ set(new(label))}


def _rule_in_words(model: "TrainedModel", precision: float | None = None) -> str:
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


def _trained_share(model: "TrainedModel", name: str, texts: Sequence[str]) -> float | None:
    """Warns if a model is scored on the texts that it learned from."""
    if share := model.trained_share(texts):
        warnings.warn(f"{printable(name)} {TRAINED_ON_THESE}", stacklevel=2)
    return share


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
