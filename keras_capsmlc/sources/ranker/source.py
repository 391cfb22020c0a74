import dataclasses
import time
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.models.linear.sparse_blocks import Block
from keras_capsmlc.models.ranker import Examples, Ranker
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import find_class
from keras_capsmlc.sources.job import FEW_TEXTS, Job
from keras_capsmlc.sources.ranker.feature_weights import weigh_by_labels
from keras_capsmlc.sources.ranker.shortlists import RankerShortlists
from keras_capsmlc.sources.source import Candidates, Fitted, Source
from keras_capsmlc.support.options import among, filled
from keras_capsmlc.support.progress import duration
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.feature_matrix import NgramRows, feature_matrix
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import TfIdf

# On many long texts, character grams triple the cost and add next to nothing.
_MANY_WORDS, _LONG_TEXT = 2_000_000, 100
_DESCRIPTION_WEIGHT = 0.5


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
            None is 2, or 4 on a small corpus.
    """

    bigrams: float = 0.0
    characters: float = 0.0
    max_features: int = 500_000
    stop_words: bool = True
    relevance: float = 0.0
    label_names: float | None = 0.0


class RankerSource(Source):
    """A `Ranker` with its tf-idf features.

    Args:
        features: The arguments of `TfIdf`.
        model: The ranker's class.
        arguments: Its arguments.
    """

    Options: ClassVar[type] = RankerOptions

    def __init__(self, features: dict[str, Any], model: str, arguments: dict[str, Any]) -> None:
        super().__init__(features=features, model=model, arguments=arguments)
        self.features = TfIdf(**features)
        self.ranker = find_class(model, Ranker)(**arguments)
        self.is_linear = self.has_evidence = self.ranker.is_linear

    @classmethod
    def model_of(cls, recipe: Recipe) -> Any:
        """Returns the ranker's class."""
        return recipe.model

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        return cls.model_of(recipe).option_types() | super().option_types(recipe)

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        since, model = time.monotonic(), cls.model_of(job.recipe)
        options: RankerOptions = filled(cls.Options, job.options)
        features, training, validation = _features(job, options)
        arguments = among(job.options, model.option_types())
        if model.is_linear:
            arguments["start"] = _previous_weights(job, features)
            if weight := _name_weight(job, options):
                arguments["names"] = weight * _name_matrix(job, features)
        chosen_on = None if job.cross_validated else validation

        def fit_ranker(examples: Examples) -> Ranker:
            return model.fit(examples, chosen_on, job.seed, job.progress.track, **arguments)

        if not (saved := job.checkpoint.read("ranker")):
            ranker = fit_ranker(training)
            saved = ranker.get_config(), ranker.get_weights()
            job.checkpoint.write("ranker", *saved)
        source = cls(features.get_config(), model.__name__, saved[0])
        source.features.set_weights(features.get_weights())
        source.ranker.set_weights(saved[1])
        job.progress.say(
            f"Fitted on {features.size:,} tf-idf features ({duration(time.monotonic() - since)})"
        )
        shortlists = RankerShortlists(source.ranker, training, validation, fit_ranker, job.progress)
        return Fitted(source, shortlists)

    def rank(self, batch: Batch) -> Candidates:
        return Candidates(*self.ranker.rank(self.features.of(batch)))

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        terms = self.features.evidence(batch, lambda found: self.ranker.slopes(found, labels))
        return {"score": terms}


def _features(job: Job, options: RankerOptions) -> tuple[TfIdf, Examples, Examples | None]:
    """Chooses the features, and returns them with the two splits in their terms."""
    split = job.training
    characters = len(split.texts.words.values) <= max(_MANY_WORDS, _LONG_TEXT * len(split))
    if job.previous is not None:
        characters = job.previous.features.kinds[1]
    shares = [1.0, options.bigrams, options.characters * characters]
    ngrams, kept = NgramRows.of(split.texts, shares[1] > 0, shares[2] > 0), _kept_features(job)
    seen = ngrams.seen()
    if _name_weight(job, options) and len(split) <= FEW_TEXTS:
        # Twice, so that a name's n-grams are features though no text has them yet.
        named = np.unique(NgramRows.of(_names(job), shares[1] > 0, shares[2] > 0).keys.values)
        seen.add(np.tile(np.setdiff1d(named, seen.totals()[0]), 2))
    features = TfIdf.fit(seen, len(split), shares, options.max_features, kept, options.stop_words)
    training = Examples(ngrams.matrix(features), split.labels, split.weights)
    if options.relevance:
        weigh_by_labels(features, training, options.relevance, kept)
    if job.validation is None:
        return features, training, None
    held = Examples(feature_matrix(job.validation.texts, features), job.validation.labels)
    return features, training, held


def _name_weight(job: Job, options: RankerOptions) -> float:
    usual = 4.0 if len(job.training) <= FEW_TEXTS else 2.0
    return usual if options.label_names is None else options.label_names


def _names(job: Job) -> Texts:
    """Returns each label's name and synonyms, one after another."""
    names = [name for label in job.labels for name in label.names]
    return job.once("name texts", lambda: Texts.read([names]))


def _name_matrix(job: Job, features: TfIdf) -> scipy.sparse.csr_array:
    """Returns `[labels, features]`: each label's names and description, read as texts."""
    counts = np.array([len(label.names) for label in job.labels])
    owners = np.repeat(np.arange(len(counts)), counts)
    # Each synonym should call its label about as a single name does, without drowning the texts.
    shares = scipy.sparse.csr_array((counts[owners] ** -0.5, (owners, np.arange(len(owners)))))
    matrix = shares @ feature_matrix(_names(job), features)
    if any(descriptions := [label.description for label in job.labels]):
        matrix += _DESCRIPTION_WEIGHT * feature_matrix(Texts.read([descriptions]), features)
    return matrix.astype(np.float32)


def _kept_features(job: Job) -> TfIdf | None:
    """Returns the previous features, if there are flat linear weights for any of these labels."""
    previous = job.previous
    if previous is None or not previous.is_linear or previous.ranker.root:
        return None
    return previous.features if len(job.shared_labels()[0]) else None


def _previous_weights(job: Job, features: TfIdf) -> Block | None:
    """Returns the previous linear weights for the labels that both models have."""
    if (old_features := _kept_features(job)) is None:
        return None
    new, old = job.shared_labels()
    block = job.previous.ranker.leaves.unpack_first()
    kept = block.weights.tocsc()[:, old].tocoo()
    rows = np.searchsorted(features.keys.numpy(), old_features.keys.numpy()[kept.row])
    shape = (features.size, len(job.labels))
    bias = np.zeros(len(job.labels), np.float32)
    bias[new] = block.bias[old]
    return Block(scipy.sparse.coo_array((kept.data, (rows, new[kept.col])), shape=shape), bias)
