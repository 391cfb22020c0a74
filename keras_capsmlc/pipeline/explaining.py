"""Explanations: what each word of a text adds to a label's log-odds."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import Explanation, LabelEvidence
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.scoring import known_to, score_name
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import TEXTS, as_tensor, text_batches

# Where calibration goes by rank alone, a word for a label must not read as one against it.
_LEAST_SLOPE = 0.05
_MOST_DELETED = 300
_MOST_WORDS = 5

WordFinder = Callable[[Sequence[str], np.ndarray], list[list[str]]]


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


def explain(model: TrainedModel, text: str, top_k: int | None) -> Explanation:
    """Explains the chosen labels or, if given, the best `top_k`."""
    ranking = model.rank([text])
    shown = ranking.selected[0] if top_k is None else np.arange(ranking.labels.shape[1]) < top_k
    shown = shown & (ranking.labels[0] >= 0)
    labels, scores = ranking.labels[0, shown], ranking.scores[0, shown]
    batch = model.pipeline.read(as_tensor([text]))
    words = batch.words
    typed = [word.decode() for word in words.typed.values.numpy()]
    if not typed or not len(labels):
        weights = np.zeros((len(typed), len(labels)))
    elif has_evidence(model.pipeline):
        weights = word_evidence(model.pipeline, batch, labels[np.newaxis]).numpy()
    else:
        weights = _by_deletion(model, typed, words.keys.numpy(), labels)
    codes, names = [model.classes[label] for label in labels], model.labels.names()
    chosen = ranking.selected[0, shown].tolist()
    evidence = [
        LabelEvidence(code, float(score), column.tolist(), names.get(code, ""), selected)
        for code, score, column, selected in zip(codes, scores, weights.T, chosen, strict=True)
    ]
    assert ranking.review_reason is not None
    return Explanation(text, evidence, typed, review_reason=str(ranking.review_reason[0]))


def word_finder(model: TrainedModel) -> WordFinder | None:
    """Returns a function from many texts, and a label for each, to the words most for it.

    Returns `None` for a model that only deleting words can explain, which is too slow for a file.
    """
    if not has_evidence(model.pipeline):
        return None

    @tf.function(input_signature=[TEXTS, tf.TensorSpec([None], tf.int32)], autograph=False)
    def weigh(texts: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        batch = model.pipeline.read(texts)
        weights = word_evidence(model.pipeline, batch, labels[:, tf.newaxis])
        return batch.words.typed.values, batch.words.typed.row_splits, weights[:, 0]

    def find(texts: Sequence[str], labels: np.ndarray) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in texts]
        for places, tensor in text_batches(texts):
            with tf.device("/CPU:0"):
                words, splits, weights = (x.numpy().tolist() for x in weigh(tensor, labels[places]))
            for place, (start, end) in zip(places, itertools.pairwise(splits), strict=True):
                evidence = LabelEvidence("", 0, weights[start:end])
                typed = [word.decode() for word in words[start:end]]
                strongest = Explanation("", [evidence], typed).strongest(evidence)
                found[place] = [word for word, weight in strongest if weight > 0][:_MOST_WORDS]
        return found

    return find


def _by_deletion(
    model: TrainedModel, words: list[str], keys: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """For a model with no term for each word: the log-odds that deleting the word costs."""
    deleted = np.array(list(dict.fromkeys(keys))[:_MOST_DELETED])
    is_deleted = keys == deleted[:, np.newaxis]  # [variants, words]
    texts = [" ".join(itertools.compress(words, ~gone)) for gone in (keys < 0, *is_deleted)]
    ranking = model.rank(texts)
    matches = ranking.labels[:, :, np.newaxis] == labels
    chances = np.clip(np.einsum("tk,tkl->tl", ranking.scores, matches, dtype=float), 1e-7, 1 - 1e-7)
    logits = np.log(chances / (1 - chances))
    return (is_deleted / is_deleted.sum(axis=1, keepdims=True)).T @ (logits[0] - logits[1:])
