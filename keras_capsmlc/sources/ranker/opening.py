import dataclasses
from typing import Any

import tensorflow as tf

from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.ranker.ranker_source import Linear
from keras_capsmlc.sources.source import Candidates, Fitted
from keras_capsmlc.support.options import among
from keras_capsmlc.text.batch import Batch

_WORDS, _PROPOSED = 150, 24
_SHARED = ("ridge", "max_features", "max_weights", "stop_words")


class Opening(Linear):
    """A second linear layer, on a document's first words, where its title and summary stand.

    In the whole text's features, thousands of other words drown those.
    """

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        return {}

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        training = dataclasses.replace(job.training, texts=job.training.texts.opening(_WORDS))
        options = {"tuned_on_validation": False, **among(job.options, _SHARED)}
        own = dataclasses.replace(job, training=training, validation=None, options=options)
        return Fitted(super().fit(own).source)

    def rank(self, batch: Batch) -> Candidates:
        rank = super().rank
        return batch.once(self, lambda: rank(batch.opening(_WORDS)[0]))

    def propose(self, batch: Batch) -> tf.Tensor:
        return self.rank(batch).labels[:, :_PROPOSED]

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        return {"score": self.rank(batch).scores_of(candidates.labels)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        opening, places = batch.opening(_WORDS)
        terms = super().evidence(opening, labels)["score"]
        return {"score": tf.math.unsorted_segment_sum(terms, places, tf.size(batch.words.keys))}

    def familiarity(self, batch: Batch) -> dict[str, tf.Tensor]:
        return {}
