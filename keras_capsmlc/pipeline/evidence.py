"""What each word of a text adds to a label's log-odds, inside the graph."""

import tensorflow as tf

from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.scoring import known_to, score_name
from keras_capsmlc.text.batch import Batch

# Where calibration goes by rank alone, a word for a label must not read as one against it.
_LEAST_SLOPE = 0.05


def has_evidence(pipeline: Pipeline) -> bool:
    """Whether the pipeline's scores split into a term for each word."""
    return all(source.has_evidence for source in pipeline.sources.values())


def word_evidence(pipeline: Pipeline, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
    """Returns `[words, k]` for each text's `[batch, k]` labels, in units of log-odds.

    It sums each source's terms, times that source's weight in the blend's regression. What belongs
    to no word, such as the votes of other labels, is left out.
    """
    labels, counts = tf.maximum(labels, 0), pipeline.counts
    slopes = pipeline.blend.slopes(counts.read(labels))
    if counts.trained:
        first = score_name(pipeline.first[0])
        for name, source in pipeline.sources.items():
            for output in source.adding_to_shortlist:
                slopes[first] += slopes[score_name(name, output)]
        slopes[first] = tf.where(
            labels < counts.trained, tf.maximum(slopes[first], _LEAST_SLOPE), 0
        )
    return sum(
        tf.gather(slopes[score_name(name, output)], batch.texts_of_words) * terms
        for name, source in pipeline.sources.items()
        for output, terms in source.evidence(batch, known_to(source, labels, counts)).items()
        if score_name(name, output) in slopes
    )
