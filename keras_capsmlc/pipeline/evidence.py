"""What each word of a text adds to a label's log-odds, inside the graph."""

import tensorflow as tf

from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.text.ngrams import count_ngrams
from keras_capsmlc.text.words import Words

# Where calibration goes by rank alone, a word for a label must not read as one against it.
_LEAST_SLOPE = 0.05


def has_evidence(pipeline: Pipeline) -> bool:
    """Whether the pipeline's scores split into a term for each word."""
    return pipeline.ranker is not None and pipeline.ranker.is_linear


def word_evidence(pipeline: Pipeline, words: Words, labels: tf.Tensor) -> tf.Tensor:
    """Returns `[words, k]` for each text's `[batch, k]` labels, in units of log-odds.

    It sums the linear layer's terms and the capsules' votes, each times its weight in the
    calibration. What the other labels' capsules add belongs to no word, and is left out.
    """
    labels = tf.maximum(labels, 0)
    calibration = pipeline.joint_calibration or pipeline.calibration
    assert calibration is not None
    slopes = tf.gather(calibration.slopes(labels), words.typed.value_rowids())
    linear = _linear_evidence(pipeline, words, labels)
    if pipeline.network is None:
        return tf.maximum(slopes[..., 0], _LEAST_SLOPE) * linear

    token_ids, places = pipeline.tokenizer.encode(words)
    by_token = tf.transpose(pipeline.network.evidence(token_ids, labels), [0, 2, 1])
    capsules = tf.math.unsorted_segment_sum(by_token, places, tf.size(words.keys))
    # The third source is the linear logit plus the labels' votes.
    linear *= tf.maximum(slopes[..., 0] + slopes[..., 2], _LEAST_SLOPE)
    return linear + slopes[..., 1] * capsules


def _linear_evidence(pipeline: Pipeline, words: Words, labels: tf.Tensor) -> tf.Tensor:
    """Shares each feature's term among its occurrences, and each bigram's between its words."""
    assert pipeline.features is not None and pipeline.ranker is not None
    ngrams = pipeline.features.ngrams(words)
    counts, entry_of = count_ngrams(words, ngrams)
    features, known = pipeline.features.weigh(counts, tf.shape(labels)[0])
    terms = features.values[:, tf.newaxis] * pipeline.ranker.slopes(features, labels)
    terms = tf.math.unsorted_segment_sum(terms, known, tf.size(counts.keys))
    halves = tf.gather(terms / tf.cast(2 * counts.counts, tf.float32)[:, tf.newaxis], entry_of)
    return sum(
        tf.math.unsorted_segment_sum(halves, ends, tf.size(words.keys))
        for ends in (ngrams.first, ngrams.last)
    )
