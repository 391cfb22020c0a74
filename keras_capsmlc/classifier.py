import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from keras_capsmlc import evaluation
from keras_capsmlc.data import Corpus
from keras_capsmlc.data.in_memory import as_labels, as_texts
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.pipeline.explaining import explain
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import model_folder
from keras_capsmlc.saving.storage import arrays_of, assemble, load_model, manifest_of, save_model
from keras_capsmlc.serving.export_writer import export_model
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.runtime import is_forked, require_tensorflow
from keras_capsmlc.support.threads import outside_strategy
from keras_capsmlc.training.incremental import with_texts
from keras_capsmlc.training.reading import Material, read
from keras_capsmlc.training.run import Outcome, Run, calibrated
from keras_capsmlc.training.settings import Settings
from keras_capsmlc.training.strategy import choose_strategy
from keras_capsmlc.training.updating import updated

PathLike = str | os.PathLike[str]


class TextClassifier(BaseEstimator):
    """A scikit-learn estimator from raw texts to lists of label names.

    Args:
        architecture: A name from `capsmlc models`.
        recipe: "default", or "paper" for a paper's own model and settings.
        hierarchy: The label graph. No answer then holds a child without its parents.
        vectors: A GloVe or fastText text file, from which the word table starts.
        encoder: The name or the folder of a pretrained transformer that feeds the capsules, or
            "auto" for one that suits the texts' language.
        start_from: A saved model or a preset. `fit` then gives that model after an `update` with
            the texts: a warm start that forgets nothing.
        epochs: The most passes over the texts. By default it depends on how many there are.
        seed: The same seed, texts and machine give the same model.
        options: Overrides for the recipe's numbers and the network's arguments.
        verbose: Whether training shows its progress on standard error. 2 prints all of the plan.
        labels: A vocabulary. Its labels all belong to the model, with or without texts.
        single_label: Whether each text gets exactly one label, or one path of the hierarchy.
        distil: Whether the encoder's model gives `unlabelled` texts pseudo-labels, from which a
            model with no encoder is trained: knowledge distillation.
        parents: "implied" adds a label's ancestors to each answer. With "related" they are only
            evidence. By default a taxonomy's are implied, and a SKOS thesaurus' related.

    Attributes:
        classes_: The label names, in the order of `predict_proba`'s columns.
        model_: The `TrainedModel`.
        held_out_: After `fit`, the `Ranking` and the `Truth` of the held-out texts.
        out_of_fold_: After cross-validation, that ranking, of the texts that it learned, in order.

    Example:

    >>> classifier = TextClassifier.from_preset("goemotions")
    >>> classifier.predict(["Thank you so much!"])
    [['gratitude']]
    """

    model_: TrainedModel
    out_of_fold_: Any

    def __init__(
        self,
        architecture: str = "hypercaps",
        recipe: str = "default",
        hierarchy: Hierarchy | None = None,
        vectors: PathLike | None = None,
        encoder: PathLike | None = None,
        start_from: PathLike | None = None,
        epochs: int | None = None,
        seed: int = 0,
        options: Mapping[str, Any] | None = None,
        verbose: int = True,
        labels: Labels | None = None,
        single_label: bool = False,
        distil: bool = False,
        parents: str | None = None,
    ) -> None:
        self.architecture, self.recipe, self.hierarchy = architecture, recipe, hierarchy
        self.vectors, self.encoder, self.start_from = vectors, encoder, start_from
        self.epochs, self.seed, self.options, self.verbose = epochs, seed, options, verbose
        self.labels, self.single_label, self.distil = labels, single_label, distil
        self.parents = parents

    @property
    def classes_(self) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.model_.classes, object)

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        validation: tuple[Any, Any] | None = None,
        unlabelled: Any = None,
        sample_weight: Any = None,
        off_topic: Any = None,
        checkpoints: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Trains on texts `X` and their labels `y` or, zero-shot, on the vocabulary alone.

        Args:
            X: Strings, such as a pandas column. A data frame's title and text are joined.
            y: A list of names for each text, strings such as `"a|b"`, or a frame of 0/1 columns.
                Labels such as `"Fiction > Fantasy"` give the hierarchy, if there is no other.
            validation: Other texts and their labels. By default up to 2,000 texts are
                cross-validated, and of more, a tenth is set aside.
            unlabelled: More strings of the same kind, which nobody has labelled, for self-training.
            sample_weight: How many texts each counts as. One of weight 0 is left out.
            off_topic: Strings on no known topic, to improve out-of-distribution rejection.
            checkpoints: A folder in which to keep the run's state after each epoch.
            resume: Whether to continue from that state.

        Returns:
            This classifier.
        """
        known, (X, y) = self._vocabulary().codes, ([], []) if X is None and y is None else (X, y)
        held = None if validation is None else Material.of_lists(*validation, known).records
        material = Material.of_lists(X, y, known, sample_weight)._replace(validation=held)
        return self._fit(material, unlabelled, off_topic, None, checkpoints, resume)

    def fit_corpus(
        self,
        corpus: Corpus | PathLike,
        checkpoints: PathLike | None = None,
        resume: bool = False,
        strategy: Any = None,
        unlabelled: Iterable[str] | None = None,
        off_topic: Iterable[str] | None = None,
    ) -> Self:
        """Trains on a file or a folder, which it streams. The test split is never read.

        Args:
            corpus: Its own hierarchy and vocabulary are used, unless the classifier has them.
            checkpoints: A folder in which to keep the run's state after each epoch.
            resume: Whether to continue from that state.
            strategy: A `tf.distribute` strategy. By default, all the GPUs or workers.
            unlabelled: Texts that nobody has labelled.
            off_topic: Texts on no known topic, to improve out-of-distribution rejection.

        Returns:
            This classifier.
        """
        data = corpus if isinstance(corpus, Corpus) else Corpus(corpus)
        material = Material.of_corpus(data)._replace(
            validation=data.records("validation") if "validation" in data.splits else None,
            vocabulary=self._vocabulary() or data.labels() or Labels(),
        )
        return self._fit(material, unlabelled, off_topic, strategy, checkpoints, resume)

    def update(
        self,
        labels: Labels | None = None,
        data: Any = None,
        y: Any = None,
        whole_vocabulary: bool | None = None,
    ) -> Self:
        """An incremental update: learns more without the earlier texts, and forgets nothing.

        Args:
            labels: A vocabulary with new labels, names or parents, or with retired labels.
            data: Corrected texts: a `Corpus` or its path or, with `y`, strings as for `fit`.
            y: Their labels.
            whole_vocabulary: Whether the model's labels that `labels` lacks are retired. You must
                say so, one way or the other, if it has most of them but not all.

        Returns:
            This classifier.
        """
        model = self._fitted()
        if labels is not None or data is None or whole_vocabulary:
            model = updated(model, labels, whole_vocabulary)
        if data is not None:
            if y is None:
                material = Material.of_corpus(data if isinstance(data, Corpus) else Corpus(data))
            else:
                material = Material.of_lists(data, y, model.classes)
            by_default = None if y is None else False
            are_unlabelled = model.settings["options"].get("blank_is_unlabelled", by_default)
            model = with_texts(model, material, are_unlabelled, Progress(bool(self.verbose)))
        self.model_ = model
        return self

    def rank(self, X: Any) -> evaluation.Ranking:
        """Ranks the labels, and says which answers need review.

        Args:
            X: Strings, as for `fit`.

        Returns:
            Each text's labels, best first, as places in `classes_`, with their scores.
        """
        return self._fitted().rank(as_texts(X))

    def predict(self, X: Any) -> list[list[str]]:
        """Labels texts.

        Args:
            X: Strings, as for `fit`.

        Returns:
            Each text's chosen labels, best first.
        """
        return self.rank(X).chosen(self.model_.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Scores every label. With very many labels, prefer `rank`.

        Args:
            X: Strings, as for `fit`.

        Returns:
            `[texts, classes]` probabilities.
        """
        ranking = self.rank(X)
        table = np.zeros((len(ranking), len(self.classes_) + 1), np.float32)  # -1 lands last.
        np.put_along_axis(table, ranking.labels, ranking.scores, axis=1)
        return table[:, :-1]

    def evaluate(self, X: Any, y: Any) -> dict[str, float | None]:
        """Measures the model on labelled texts.

        Args:
            X: Strings, as for `fit`.
            y: Their true labels.

        Returns:
            P@k, nDCG@k, F1 and the other headline figures, as fractions.
        """
        ranking = self.rank(X)
        labels, _ = as_labels(y, len(ranking), self.model_.classes)
        return evaluation.figures(ranking, self.model_.truth(labels))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measures the model by the one figure that scikit-learn's searches maximise.

        Args:
            X: Strings, as for `fit`.
            y: Their true labels.
            sample_weight: How many texts each counts as.

        Returns:
            Micro-F1.
        """
        ranking = self.rank(X)
        truth = self.model_.truth(as_labels(y, len(ranking), self.model_.classes)[0])
        weights = np.ones(len(ranking)) if sample_weight is None else np.asarray(sample_weight)
        right = weights @ (truth.hits(ranking) & ranking.selected).sum(axis=1)
        return float(2 * right / (weights @ (truth.sizes + ranking.selected.sum(axis=1)) or 1))

    def set_params(self, **params: Any) -> Self:
        """Changes the constructor's arguments, as any estimator's does.

        Args:
            **params: `options__NAME` sets one option, and leaves the others.

        Returns:
            This classifier.
        """
        names = [name for name in params if name.startswith("options__")]
        nested = {name.removeprefix("options__"): params.pop(name) for name in names}
        super().set_params(**params)
        if nested:
            self.options = {**(self.options or {}), **nested}
        return self

    def explain(self, text: str, top_k: int | None = None) -> evaluation.Explanation:
        """Finds the words that speak for and against a text's labels.

        Args:
            text: One string.
            top_k: Explains this many best labels, in place of the chosen ones.

        Returns:
            Each word's weight for each of those labels.
        """
        return explain(self._fitted(), as_texts([text])[0], top_k)

    def set_operating_point(
        self,
        threshold: float | None = None,
        top_k: int | None = None,
        allow_empty: bool | None = None,
        precision: float | None = None,
        exclude: Iterable[str] | None = None,
    ) -> Self:
        """Changes which labels are chosen, without training again. See `OperatingPoint`.

        Args:
            threshold: The least probability of a chosen label.
            top_k: Chooses this many best labels instead.
            allow_empty: Whether a text may get no label.
            precision: A target, from which the held-out texts give the threshold.
            exclude: Labels that are never chosen, nor are their descendants.

        Returns:
            This classifier.
        """
        check_is_fitted(self)
        rule = {"threshold": threshold, "top_k": top_k, "precision": precision}
        self.model_.point = self.model_.point_for(exclude, allow_empty=allow_empty, **rule)
        return self

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Saves the model in one step.

        Args:
            folder: Where.
            overwrite: Whether to replace a model that is there.
        """
        save_model(self._fitted(), Path(folder), overwrite)

    def export(self, folder: PathLike, reset: bool = False) -> Path:
        """Writes the next version of a SavedModel that takes raw text.

        Args:
            folder: The one that the server watches.
            reset: Whether to drop what `set_operating_point` gave the last version there.
                Otherwise each such setting is kept, unless this classifier has its own.

        Returns:
            That version's folder.
        """
        return export_model(self._fitted(), Path(folder), reset)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Opens a model. None of its files is run as code.

        Args:
            folder: A saved model, an exported one or a preset's name.

        Returns:
            A fitted classifier.
        """
        require_tensorflow()
        model = load_model(os.fspath(folder))
        classifier = cls(hierarchy=model.hierarchy, labels=model.vocabulary, **model.settings)
        classifier.model_ = model
        return classifier

    @classmethod
    def from_preset(cls, name: str) -> Self:
        """Opens one of the trained models that come with the package.

        Args:
            name: One from `capsmlc models`.

        Returns:
            A fitted classifier.
        """
        presets = model_folder.presets()
        if name not in presets:
            raise InputError(f"`name` must be one of {', '.join(presets)}. Received: {name=}")
        return cls.load(presets[name])

    @classmethod
    def from_keras(
        cls,
        model: TextModel,
        texts: Any,
        labels: Any,
        hierarchy: Hierarchy | None = None,
        vocabulary: Labels | None = None,
        single_label: bool = False,
    ) -> Self:
        """Calibrates a copy of a trained Keras model, so that every command works on it.

        Args:
            model: One from `from_texts` or `from_preset`, or any `TextModel` with a preprocessor.
            texts: Strings that it has not learned from. They choose its threshold and its gate.
            labels: Their labels, as for `fit`.
            hierarchy: The label graph, where the model's preprocessor lacks it.
            vocabulary: What the labels are called.
            single_label: Whether each text gets exactly one label, or one path of the hierarchy.

        Returns:
            A fitted classifier, whose `architecture` is "keras".
        """
        require_tensorflow()
        if not isinstance(model, TextModel) or model.preprocessor is None:
            raise InputError(
                "Expected a `TextModel` with a preprocessor, such as `from_texts` makes. "
                f"Received: model={model!r:.80}"
            )
        classifier = cls("keras", hierarchy=hierarchy, labels=vocabulary, single_label=single_label)
        known = Labels(model.label_names) | classifier._vocabulary()
        material = Material.of_lists(texts, labels, model.label_names)._replace(vocabulary=known)
        held = read(material, Labels(), False, Progress(False))
        held = held._replace(hierarchy=hierarchy or held.hierarchy)
        outcome = outside_strategy(calibrated, model, held, classifier._settings())
        classifier.model_, classifier.held_out_ = outcome.model, (outcome.ranking, outcome.truth)
        return classifier

    def __getstate__(self) -> dict[str, Any]:
        # For copies, and for scikit-learn's worker processes. A traced graph cannot be copied.
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = json.dumps(manifest_of(self.model_)), arrays_of(self.model_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(type(self)().get_params() | state)  # An older copy lacks some.
        # An error here would leave a pool waiting for ever, so a fork is refused on first use.
        if "model_" in state and not is_forked():
            manifest, arrays = state["model_"]
            self.model_ = assemble(json.loads(manifest), arrays)

    def _vocabulary(self) -> Labels:
        if not isinstance(self.labels, Labels | None):
            raise InputError(f"Expected `Labels`. Received: labels={self.labels!r:.80}")
        if self.labels is not None and self.labels.retired and not self.labels:
            raise InputError("Every label of the vocabulary is deprecated, so none can be learned.")
        return self.labels or Labels()

    def _settings(self) -> Settings:
        if not isinstance(self.hierarchy, Hierarchy | None):
            raise InputError(f"Expected a `Hierarchy`. Received: hierarchy={self.hierarchy!r:.80}")
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(Settings)}
        given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
        given["options"] = dict(self.options or {})
        return Settings(**Settings(**given).to_json())

    def _fit(
        self,
        material: Material,
        unlabelled: Any,
        off_topic: Any,
        strategy: Any = None,
        checkpoints: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        settings, progress = self._settings(), Progress(bool(self.verbose))
        others: dict = {"unlabelled": _stream(unlabelled), "off_topic": _stream(off_topic)}
        material = material._replace(vocabulary=self._vocabulary() or material.vocabulary, **others)
        if self.hierarchy is not None:
            material = material._replace(find_hierarchy=lambda: self.hierarchy)
        require_tensorflow()
        if settings.start_from and material.records != []:
            settings.request()
            model = load_model(settings.start_from)
            settings.require_like(model.settings, others)
            are_unlabelled = settings.options.get("blank_is_unlabelled")
            outcome = Outcome(with_texts(model, material, are_unlabelled, progress))
            outcome.model.settings = model.settings | {"start_from": settings.start_from}
        else:
            folder, full = Path(checkpoints) if checkpoints else None, self.verbose == 2
            run = Run(settings, strategy or choose_strategy(), progress, folder, resume, full)
            try:
                outcome = run.train(material)
            except TrainingStopped as stopped:
                self.model_ = stopped.model
                raise
        self.model_, self.held_out_ = outcome.model, (outcome.ranking, outcome.truth)
        self.out_of_fold_ = outcome.ranking if self.model_.training.get("folds") else None
        return self

    def _fitted(self) -> TrainedModel:
        check_is_fitted(self)
        require_tensorflow()
        return self.model_


def _stream(texts: Iterable[str] | None) -> Iterable[str]:
    return () if texts is None else texts if isinstance(texts, Iterator) else as_texts(texts)
