"""The sources that fit one of the zoo's rankers on tf-idf features."""

import dataclasses
import functools
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
import tensorflow as tf
from joblib import Parallel, delayed, effective_n_jobs
from more_itertools import chunked

from keras_capsmlc.labels import Labels
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.linear.sparse_ridge import SparseRidge
from keras_capsmlc.models.ranker import Examples, Ranker
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import find_class
from keras_capsmlc.sources.feature_weights import weigh_by_labels
from keras_capsmlc.sources.source import Candidates, Fitted, Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.options import among, declared_by, filled
from keras_capsmlc.support.progress import duration
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import NgramRows, TfIdf, feature_matrix

_DESCRIPTION_WEIGHT, _MOST_IN_A_RIDGE = 0.5, 8_000
_PROPOSED_BY_OPENING = 24
_SHARED_WITH_OPENING = ("linear_ridge", "max_features", "max_weights", "stop_words")


@dataclasses.dataclass(frozen=True)
class RankerOptions:
    """The tf-idf features.

    Attributes:
        bigrams: The weight of word bigrams; words have 1.
        characters: The weight of character 4-grams.
        max_features: The most features of each of those three kinds.
        stop_words: False leaves English stop words out.
        relevance: Each feature's idf is multiplied by what it says about the labels, to this power.
        label_names: A linear layer starts from each label's own words, as a text, times this.
    """

    bigrams: float = 0.0
    characters: float = 0.0
    max_features: int = 500_000
    stop_words: bool = True
    relevance: float = 0.0
    label_names: float = 0.0


class RankerSource(Source):
    """A `Ranker` with its tf-idf features.

    Args:
        features: The arguments of `TfIdf`.
        model: The ranker's class.
        arguments: Its arguments.
        **more: A subclass's arguments.
    """

    Options: ClassVar[type] = RankerOptions

    def __init__(
        self, features: dict[str, Any], model: str, arguments: dict[str, Any], **more: Any
    ) -> None:
        super().__init__(features=features, model=model, arguments=arguments, **more)
        self.features = TfIdf(**features)
        self.ranker = find_class(model, Ranker)(**arguments)
        self.is_linear = self.has_evidence = self.ranker.is_linear

    @classmethod
    def model_of(cls, recipe: Recipe, options: Mapping[str, Any]) -> Any:
        """Returns the ranker's class."""
        return recipe.model

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        return cls.model_of(recipe, {}).option_types() | super().option_types(recipe)

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        """Runs as many solvers at once as joblib has workers. The features are made here."""
        names = Texts.read([[name for label in setup.trained for name in label.names]])
        for some in chunked(folds, effective_n_jobs(None)):
            yield from cls._fit_together(some, setup, names)

    @classmethod
    def _fit_together(cls, folds: list[Fold], setup: Setup, names: Texts) -> Iterator[Fitted]:
        model, since = cls.model_of(setup.recipe, setup.options), time.monotonic()
        options: RankerOptions = filled(cls.Options, setup.options)
        prepared = [_prepared(model, options, fold, setup, names) for fold in folds]
        saved = [fold.checkpoint.read("ranker") for fold in folds]
        tasks = [task for (_, task), done in zip(prepared, saved, strict=True) if not done]
        state = random.getstate()
        # A lone task stays here, where its progress shows. Its clusters still spread.
        solved = Parallel()(delayed(x)() for x in tasks) if tasks[1:] else [x() for x in tasks]
        random.setstate(state)  # Dask's client draws from it, and Keras seeds later layers from it.
        for fold, (features, _), done in zip(folds, prepared, saved, strict=True):
            config, weights = done or solved.pop(0)
            if not done:
                fold.checkpoint.write("ranker", config, weights)
            source = cls(features.get_config(), model.__name__, config)
            source.set_weights([*features.get_weights(), *weights])
            taken = duration(time.monotonic() - since)
            fold.progress.say(f"Fitted on {features.size:,} tf-idf features ({taken})")
            yield Fitted(source)

    def rank(self, batch: Batch) -> Candidates:
        return Candidates(*self.ranker.rank(self.features.of(batch)))

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        terms = self.features.evidence(batch, lambda found: self.ranker.slopes(found, labels))
        return {"score": terms}

    def familiarity(self, batch: Batch) -> dict[str, tf.Tensor]:
        return {"known_words": self.features.known_share(batch)}


class Linear(RankerSource):
    """The default model's first source: a linear layer on words, bigrams and characters."""

    @dataclasses.dataclass(frozen=True)
    class Options(RankerOptions):
        """
        Attributes:
            linear_ridge: Whether each label has a ridge regression, and not an SVM.
        """

        linear_ridge: bool = False
        bigrams: float = 0.6
        characters: float = 1.0
        relevance: float = 0.3
        label_names: float = 2.0

    @classmethod
    def model_of(cls, recipe: Recipe, options: Mapping[str, Any]) -> Any:
        return SparseRidge if options.get("linear_ridge") else LabelTree

    @classmethod
    def most_pseudo_labelled(cls, options: Mapping[str, Any]) -> float:
        return _MOST_IN_A_RIDGE if options.get("linear_ridge") else cls.most_texts


class Opening(RankerSource):
    """A second linear layer, on a text's first words, where its title and summary stand.

    In the whole text's features, the other words drown those.

    Args:
        words: Those that it reads.
        **ranker: As for `RankerSource`.
    """

    @dataclasses.dataclass(frozen=True)
    class Options:
        """
        Attributes:
            opening_words: The words at a text's start that the second linear layer reads.
        """

        opening_words: int = 150

    def __init__(self, words: int, **ranker: Any) -> None:
        super().__init__(**ranker, words=words)
        self.words = words

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        return declared_by(cls.Options)

    @classmethod
    def most_pseudo_labelled(cls, options: Mapping[str, Any]) -> float:
        return Linear.most_pseudo_labelled(options)

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        words, openings = filled(cls.Options, setup.options).opening_words, []
        for fold in folds:
            cut = dataclasses.replace(fold.training, texts=fold.training.texts.opening(words))
            openings.append(fold._replace(training=cut, validation=None))
        shared = setup._replace(options=among(setup.options, _SHARED_WITH_OPENING))
        for fitted in Linear.fit(training, openings, shared):
            source = cls(words, **fitted.source.get_config())
            source.set_weights(fitted.source.get_weights())
            yield Fitted(source)

    def rank(self, batch: Batch) -> Candidates:
        rank = super().rank
        return batch.once(self, lambda: rank(batch.opening(self.words)[0]))

    def propose(self, batch: Batch) -> tf.Tensor:
        return self.rank(batch).labels[:, :_PROPOSED_BY_OPENING]

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        return {"score": self.rank(batch).scores_of(candidates.labels)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        opening, places = batch.opening(self.words)
        terms = super().evidence(opening, labels)["score"]
        return {"score": tf.math.unsorted_segment_sum(terms, places, tf.size(batch.words.keys))}

    def familiarity(self, batch: Batch) -> dict[str, tf.Tensor]:
        return {}


def _prepared(
    model: Any, options: RankerOptions, fold: Fold, setup: Setup, names: Texts
) -> tuple[TfIdf, Callable[[], Any]]:
    """Returns a fold's features, and a call of the solver that holds just what it needs."""
    split, shares = fold.training, [1.0, options.bigrams, options.characters]
    ngrams = NgramRows.of(split.texts, shares[1] > 0, shares[2] > 0)
    seen = ngrams.seen(split.texts.counted())
    if options.label_names:
        seen.reserve(NgramRows.of(names, shares[1] > 0, shares[2] > 0).keys.values)
    features = TfIdf.fit(seen, len(split), shares, options.max_features, None, options.stop_words)
    training, held = Examples(ngrams.matrix(features), split.labels, split.weights), None
    if options.relevance:
        weigh_by_labels(features, training, options.relevance)
    if fold.validation is not None and setup.options["tuned_on_validation"]:
        held = Examples(feature_matrix(fold.validation.texts, features), fold.validation.labels)
    arguments = among(setup.options, model.option_types())
    if model.is_linear and options.label_names:
        arguments["names"] = options.label_names * _name_matrix(setup.trained, names, features)
    arguments |= {"validation": held, "seed": setup.seed, "track": fold.progress.track}
    return features, functools.partial(_solve, model, training, arguments)


def _solve(model: Any, training: Examples, arguments: dict[str, Any]) -> tuple[dict, list]:
    with tf.device("/CPU:0"):
        ranker = model.fit(training, **arguments)
    return ranker.get_config(), ranker.get_weights()


def _name_matrix(labels: Labels, names: Texts, features: TfIdf) -> scipy.sparse.csr_array:
    """Returns `[labels, features]`: each label's names and description, read as texts."""
    counts = np.array([len(label.names) for label in labels])
    owners = np.repeat(np.arange(len(counts)), counts)
    # Each synonym should call its label about as a single name does, without drowning the texts.
    shares = scipy.sparse.csr_array((counts[owners] ** -0.5, (owners, np.arange(len(owners)))))
    matrix = shares @ feature_matrix(names, features)
    if any(descriptions := [label.description for label in labels]):
        matrix += _DESCRIPTION_WEIGHT * feature_matrix(Texts.read([descriptions]), features)
    return matrix.astype(np.float32)
