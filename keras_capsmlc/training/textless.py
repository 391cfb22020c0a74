"""Prepares labels that have no texts: their reference, their expected rates, their calibration."""

import numpy as np
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.calibration import logistic_regression
from keras_capsmlc.pipeline.textless import TextlessLabels
from keras_capsmlc.sources.job import Job, Split

_MOST_REFERENCE = 128
_MOST_TEXTS = 1_000
_LEAST_AREA = 0.6
# For a model that has no texts to fit on. Each was fitted on six corpora's validation texts.
_USUAL = {
    False: (0.27, 0.85, 1.0, -0.66),
    True: (0.01, 0.0, 0.3, 0.19, 0.84, 0.15, 1.0, 0.07),
}


def usual_kernel(encoder: Encoder | None) -> list[float]:
    """Returns the calibration for names that no text has tried."""
    return list(_USUAL[encoder is not None])


def reference_of(labels: Labels) -> Labels:
    """Returns an even sample of the labels."""
    return labels.select(labels.codes[:: -(-len(labels) // _MOST_REFERENCE)])


def for_run(job: Job, labels: Labels) -> tuple[TextlessLabels | None, list[float]]:
    """Returns the part for those of `labels` with no texts, and a calibration for later ones."""
    kernel, own = _fitted_kernel(job), labels.select(labels.codes[len(job.labels) :])
    if not own:
        return None, kernel
    rate = expected_rate(job.training.counts, len(job.training), len(own), was_offered=True)
    rates, reference = np.full(len(own), rate), reference_of(job.labels)
    return TextlessLabels.of(len(job.labels), own, rates, reference, job.encoder, kernel), kernel


def _fitted_kernel(job: Job) -> list[float]:
    """Returns the calibration under which the trained labels' names best predict their texts.

    Names learn nothing from texts, so to them each trained label is like one that has none.
    """
    reference, usual = reference_of(job.labels), usual_kernel(job.encoder)
    columns = np.flatnonzero([code in reference for code in job.labels.codes])
    split: Split = job.training.take(
        np.arange(0, len(job.training), -(-len(job.training) // _MOST_TEXTS))
    )
    rates = job.training.counts[columns] / len(job.training)
    layer = TextlessLabels.of(0, reference, rates, reference, job.encoder, usual)
    parts, truth = [], []
    for rows, batch in split.texts.batches():
        every = tf.broadcast_to(tf.range(len(columns)), [len(rows), len(columns)])
        parts.append(layer.terms(batch, every).numpy().reshape(-1, len(usual)))
        truth.append(split.labels[rows][:, columns].toarray().reshape(-1) > 0)
    terms, hits = np.concatenate(parts).astype(np.float64), np.concatenate(truth)
    # Codes that mean nothing say nothing about how a real name would do.
    if len(set(hits)) < 2 or roc_auc_score(hits, terms[:, :-2] @ usual[:-2]) < _LEAST_AREA:
        return usual
    return logistic_regression(terms, hits, np.array(usual)).tolist()


def expected_rate(counts: np.ndarray, texts: int, added: int, was_offered: bool) -> float:
    """Returns the share of all texts that a label with none so far is expected to have.

    Args:
        counts: The trained labels' texts.
        texts: The training texts.
        added: The labels with no texts. Together they are taken to be no commoner than the rest.
        was_offered: Whether the training texts could have had the label. By the rule of three it
            is then in at most 3 of as many texts. Otherwise it is like a typical label.
    """
    count = min(np.quantile(counts, 0.1), 3) if was_offered else np.median(counts)
    return float(min(count, counts.sum() / added) / texts)
