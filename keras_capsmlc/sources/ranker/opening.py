import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import tensorflow as tf

from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.ranker.ranker_source import Linear, RankerSource
from keras_capsmlc.sources.source import Candidates, Fitted
from keras_capsmlc.support.options import among, declared_by, filled
from keras_capsmlc.text.batch import Batch

_PROPOSED = 24
_SHARED = ("linear_ridge", "max_features", "max_weights", "stop_words")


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
    def most_taught(cls, options: Mapping[str, Any]) -> float:
        return Linear.most_taught(options)

    @classmethod
    def fit_each(cls, jobs: Iterable[Job]) -> Iterator[Fitted]:
        jobs = list(jobs)
        words = filled(cls.Options, jobs[0].options).opening_words
        for fitted in Linear.fit_each(_of_openings(job, words) for job in jobs):
            source = cls(words, **fitted.source.get_config())
            source.set_weights(fitted.source.get_weights())
            yield Fitted(source)

    def rank(self, batch: Batch) -> Candidates:
        rank = super().rank
        return batch.once(self, lambda: rank(batch.opening(self.words)[0]))

    def propose(self, batch: Batch) -> tf.Tensor:
        return self.rank(batch).labels[:, :_PROPOSED]

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        return {"score": self.rank(batch).scores_of(candidates.labels)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        opening, places = batch.opening(self.words)
        terms = super().evidence(opening, labels)["score"]
        return {"score": tf.math.unsorted_segment_sum(terms, places, tf.size(batch.words.keys))}

    def familiarity(self, batch: Batch) -> dict[str, tf.Tensor]:
        return {}


def _of_openings(job: Job, words: int) -> Job:
    training = dataclasses.replace(job.training, texts=job.training.texts.opening(words))
    options = {"tuned_on_validation": False, **among(job.options, _SHARED)}
    return dataclasses.replace(job, training=training, validation=None, options=options)
