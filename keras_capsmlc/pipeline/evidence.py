"""What each word of a text adds to a label's log-odds, inside the graph."""

import tensorflow as tf

from keras_capsmlc.pipeline.pipeline import Pipeline, score_name
from keras_capsmlc.text.batch import Batch

# Where calibration goes by rank alone, a word for a label must not read as one against it.
_LEAST_SLOPE = 0.05


def has_evidence(pipeline: Pipeline) -> bool:
    """Whether the pipeline's scores split into a term for each word."""
    return all(source.has_evidence for source in pipeline.sources.values())


def word_evidence(pipeline: Pipeline, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
    """Returns `[words, k]` for each text's `[batch, k]` labels, in units of log-odds.

    It sums each source's terms, times that source's weight in the blend. What belongs to no word,
    such as the votes of other labels, is left out.
    """
    labels, textless = tf.maximum(labels, 0), pipeline.textless
    if textless is None:
        return _blended(pipeline, batch, labels)
    found = textless.evidence(batch, labels)
    if not pipeline.sources:
        return found
    trained = _blended(pipeline, batch, tf.minimum(labels, textless.first - 1))
    return tf.where(tf.gather(labels < textless.first, batch.texts_of_words), trained, found)


def _blended(pipeline: Pipeline, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
    calibration = pipeline.blend or pipeline.calibration
    assert calibration is not None
    slopes = calibration.slopes(labels)
    first = score_name(pipeline.first[0])
    for name, source in pipeline.sources.items():
        for output in source.adding_to_shortlist:
            slopes[first] += slopes[score_name(name, output)]
    slopes[first] = tf.maximum(slopes[first], _LEAST_SLOPE)
    return sum(
        tf.gather(slopes[score_name(name, output)], batch.texts_of_words) * terms
        for name, source in pipeline.sources.items()
        for output, terms in source.evidence(batch, labels).items()
    )
