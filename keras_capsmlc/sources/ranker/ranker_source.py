import dataclasses
import functools
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
import tensorflow as tf
from joblib import Parallel, delayed, effective_n_jobs
from more_itertools import chunked

from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.linear.sparse_ridge import SparseRidge
from keras_capsmlc.models.ranker import Examples, Ranker
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import find_class
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.ranker.feature_weights import weigh_by_labels
from keras_capsmlc.sources.source import Candidates, Fitted, Source
from keras_capsmlc.support.options import among, filled
from keras_capsmlc.support.progress import duration
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.feature_matrix import NgramRows, feature_matrix
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import TfIdf

_DESCRIPTION_WEIGHT, _MOST_IN_A_RIDGE = 0.5, 8_000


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
    def prepare(cls, job: Job) -> Texts:
        """Returns each label's name and synonyms, one after another."""
        return Texts.read([[name for label in job.trained for name in label.names]])

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        return next(cls.fit_each([job]))

    @classmethod
    def fit_each(cls, jobs: Iterable[Job]) -> Iterator[Fitted]:
        """Runs as many solvers at once as joblib has workers. The features are made here."""
        for some in chunked(jobs, effective_n_jobs(None)):
            yield from _fit_together([_Fit(cls, job) for job in some])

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
    def most_taught(cls, options: Mapping[str, Any]) -> float:
        return _MOST_IN_A_RIDGE if options.get("linear_ridge") else cls.most_texts


class _Fit:
    """One job's features, its solver's task, and the source that they make.

    Attributes:
        task: A call of the solver, which holds this job's examples and nothing else of it.
        saved: The ranker's config and weights, once a checkpoint or the task has given them.
    """

    def __init__(self, kind: type[RankerSource], job: Job) -> None:
        self._kind, self._job, self._since = kind, job, time.monotonic()
        self._model = model = kind.model_of(job.recipe, job.options)
        options: RankerOptions = filled(kind.Options, job.options)
        self._features, training, validation = _features(job, options)
        arguments = among(job.options, model.option_types())
        if model.is_linear and options.label_names:
            arguments["names"] = options.label_names * _name_matrix(job, self._features)
        arguments["validation"] = validation if job.options["tuned_on_validation"] else None
        fit = functools.partial(model.fit, seed=job.seed, track=job.progress.track, **arguments)
        self.task = functools.partial(_solve, fit, training)
        self.saved = job.checkpoint.read("ranker")

    def keep(self, saved: tuple[dict[str, Any], list[np.ndarray]]) -> None:
        """Takes the task's result."""
        self.saved = saved
        self._job.checkpoint.write("ranker", *saved)

    def fitted(self) -> Fitted:
        assert self.saved is not None
        (config, weights), features = self.saved, self._features
        source = self._kind(features.get_config(), self._model.__name__, config)
        source.features.set_weights(features.get_weights())
        source.ranker.set_weights(weights)
        taken = duration(time.monotonic() - self._since)
        self._job.progress.say(f"Fitted on {features.size:,} tf-idf features ({taken})")
        return Fitted(source)


def _fit_together(fits: list[_Fit]) -> list[Fitted]:
    pending = [fit for fit in fits if not fit.saved]
    state = random.getstate()
    if len(pending) > 1:
        results = Parallel()(delayed(fit.task)() for fit in pending)
    else:  # A lone task stays here, where its progress shows. Its clusters still spread.
        results = [fit.task() for fit in pending]
    random.setstate(state)  # Dask's client draws from it, and Keras seeds later layers from it.
    for fit, saved in zip(pending, results, strict=True):
        fit.keep(saved)
    return [fit.fitted() for fit in fits]


def _solve(fit: Callable[[Examples], Ranker], training: Examples) -> tuple[dict, list[np.ndarray]]:
    with tf.device("/CPU:0"):
        ranker = fit(training)
    return ranker.get_config(), ranker.get_weights()


def _features(job: Job, options: RankerOptions) -> tuple[TfIdf, Examples, Examples | None]:
    """Chooses the features, and returns them with the two splits in their terms."""
    split = job.training
    shares = [1.0, options.bigrams, options.characters]
    ngrams = NgramRows.of(split.texts, shares[1] > 0, shares[2] > 0)
    seen = ngrams.seen(split.texts.counted())
    if options.label_names:
        seen.reserve(NgramRows.of(job.prepared, shares[1] > 0, shares[2] > 0).keys.values)
    features = TfIdf.fit(seen, len(split), shares, options.max_features, None, options.stop_words)
    training = Examples(ngrams.matrix(features), split.labels, split.weights)
    if options.relevance:
        weigh_by_labels(features, training, options.relevance)
    if job.validation is None:
        return features, training, None
    held = Examples(feature_matrix(job.validation.texts, features), job.validation.labels)
    return features, training, held


def _name_matrix(job: Job, features: TfIdf) -> scipy.sparse.csr_array:
    """Returns `[labels, features]`: each label's names and description, read as texts."""
    counts = np.array([len(label.names) for label in job.trained])
    owners = np.repeat(np.arange(len(counts)), counts)
    # Each synonym should call its label about as a single name does, without drowning the texts.
    shares = scipy.sparse.csr_array((counts[owners] ** -0.5, (owners, np.arange(len(owners)))))
    matrix = shares @ feature_matrix(job.prepared, features)
    if any(descriptions := [label.description for label in job.trained]):
        matrix += _DESCRIPTION_WEIGHT * feature_matrix(Texts.read([descriptions]), features)
    return matrix.astype(np.float32)
