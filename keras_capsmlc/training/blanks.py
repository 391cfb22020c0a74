"""Tells a text that has no label from one that nobody has labelled yet.

A ridge regression on the labelled texts gives each text a best score. Texts that only wait for
their labels score as the labelled ones do, so twice the share of blank texts above the labelled
texts' median is the share that wait. Those that score lowest are the ones that truly have none.
"""

import numpy as np
import scipy.sparse

from keras_capsmlc.data.columns.own_columns import PREDICTED
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import runs
from keras_capsmlc.text.tf_idf import NgramRows, TfIdf
from keras_capsmlc.training.reading import ReadTexts

_SAMPLE, _LEAST_LABELLED, _PENALTY = 1_500, 20, 0.5
# An estimate this near to none or to all of them is taken as that. A rough one is always either.
_MARGIN = 0.3


def without_unlabelled(
    texts: ReadTexts, are_unlabelled: bool | None, progress: Progress
) -> ReadTexts:
    """Leaves out the blank texts that nobody has labelled, or all that `are_unlabelled`."""
    parts = [part for part in (texts.training, texts.validation) if part is not None]
    count = sum(np.count_nonzero(part.is_blank) for part in parts)
    if not count:
        return texts
    if are_unlabelled is None and PREDICTED in (texts.columns or {}).get("labels", ()):
        are_unlabelled = False  # Of a tagged file, only the rows that a person has seen are read.
    dropped = [part.is_blank & bool(are_unlabelled) for part in parts]
    labelled = np.count_nonzero(~parts[0].is_blank)
    # With one label alone, the blank texts are all that there is to tell it from.
    can_tell = len(parts[0].codes) > 1 and labelled and max(labelled, count) >= _LEAST_LABELLED
    if are_unlabelled is None and can_tell:
        dropped = _waiting(parts)
    if left_out := sum(map(np.count_nonzero, dropped)):
        progress.say(
            f"{left_out:,} texts have no label, and are treated as not labelled yet."
            if are_unlabelled
            else f"Left out {left_out:,} texts that seem to await their labels, since they read "
            "like the labelled ones. If no label applies to them, add --noblank_is_unlabelled."
        )
    if count > left_out:
        progress.say(
            f"The model learns that no label applies to {count - left_out:,} texts that have none. "
            "If they are just not labelled yet, add --blank_is_unlabelled."
        )
    if are_unlabelled:
        more = texts.training.texts.take(np.flatnonzero(dropped[0]))
        more = more.take(np.flatnonzero(more.words.lengths))
        texts = texts._replace(unlabelled=more.joined(texts.unlabelled))
    kept = [
        x.take(np.flatnonzero(~gone)) if gone.any() else x
        for x, gone in zip(parts, dropped, strict=True)
    ]
    return texts._replace(training=kept[0], validation=texts.validation and kept[-1])


def _waiting(parts: list[Split]) -> list[np.ndarray]:
    """Returns, for each part's texts, whether it is blank and waits for its labels."""
    rows = np.flatnonzero(~parts[0].is_blank)
    sample = parts[0].take(rows[:: len(rows) // _SAMPLE + 1])
    sample = sample.take(np.flatnonzero(sample.texts.counted()))
    ngrams = NgramRows.of(sample.texts, False, True)
    # Every n-gram counts, so that a text which is left out is like any other new one.
    seen = ngrams.seen(np.ones(len(sample), bool))
    blanks = [NgramRows.of(x.texts.take(np.flatnonzero(x.is_blank)), False, True) for x in parts]
    for each in (ngrams, *blanks):
        seen.reserve(each.keys.values)
    features = TfIdf.fit(seen, len(sample), [1.0, 0.0, 1.0], 2_000_000)
    known, truth = scipy.sparse.csr_array(ngrams.matrix(features), copy=True), sample.labels
    inverse = np.linalg.inv((known @ known.T).toarray() + _PENALTY * np.eye(len(sample)))
    truth = truth[:, np.argsort(-truth.sum(axis=0), kind="stable")[:_SAMPLE]]
    coefficients = inverse @ truth
    usual = np.median((truth - coefficients / np.diag(inverse)[:, np.newaxis]).max(axis=1))

    matrices = (each.matrix(features) for each in blanks)
    scores = np.concatenate(
        [
            ((matrix[first:stop] @ known.T).toarray() @ coefficients).max(axis=1)
            for matrix in matrices
            for first, stop in runs(matrix.shape[0])
        ]
    )
    share = 2 * np.mean(scores > usual)
    margin = _MARGIN if len(sample) >= _LEAST_LABELLED else 0.5
    share = 0 if share < margin else 1 if share >= 1 - margin else share
    waits = np.argsort(np.argsort(-scores)) < share * len(scores)
    found = [part.is_blank for part in parts]
    for is_blank, own in zip(found, np.split(waits, [len(blanks[0].keys)]), strict=False):
        is_blank[is_blank.copy()] = own
    return found
