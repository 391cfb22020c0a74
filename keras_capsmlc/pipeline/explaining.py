"""Which words chose each of a text's labels."""

import itertools

import numpy as np

from keras_capsmlc.evaluation import Explanation, LabelEvidence
from keras_capsmlc.pipeline.evidence import has_evidence, word_evidence
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.text.words import as_tensor

_MOST_DELETED = 300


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
    evidence = [
        LabelEvidence(model.classes[label], float(score), column.tolist())
        for label, score, column in zip(labels, scores, weights.T, strict=True)
    ]
    return Explanation(text=text, labels=evidence, words=typed)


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
