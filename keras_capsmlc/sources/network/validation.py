from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import Ranking, Truth, ndcg_at_k
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network.network_inputs import Inputs

_BATCH = 64


def validator(
    job: Job, inputs: Inputs, rank: Callable[..., Any], *others: np.ndarray
) -> Callable[[], float]:
    """Returns a function that measures validation nDCG@5, with the weights as they then stand.

    Args:
        job: Has the validation texts.
        inputs: Those texts, as the network reads them.
        rank: Maps the network's input, and rows of `others`, to labels and their scores.
        others: Arrays with a row for each text.
    """
    assert job.validation is not None
    truth = Truth(
        job.validation.labels > 0, job.trained.codes, job.training.counts, len(job.trained)
    )

    def best(*tensors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        labels, scores = rank(*tensors)
        scores, places = tf.math.top_k(scores, tf.minimum(5, tf.shape(scores)[1]))
        return tf.gather(labels, places, batch_dims=1), scores

    specs = [inputs.spec, *(tf.TensorSpec([None, None], part.dtype) for part in others)]
    traced = tf.function(best, specs, autograph=False)
    order = np.argsort(inputs.tokens.lengths, kind="stable")

    def validate() -> float:
        found = [
            traced(inputs.read(inputs.tokens.padded(rows)), *(part[rows] for part in others))
            for rows in np.split(order, range(_BATCH, len(order), _BATCH))
        ]
        labels, scores = (np.concatenate(p)[np.argsort(order)] for p in zip(*found, strict=True))
        return ndcg_at_k(Ranking(labels, scores, labels < 0), truth, 5) or 0.0

    return validate
