"""Explains a text's labels, beside the records of a corpus that are most like it."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from keras_capsmlc.data import Corpus
from keras_capsmlc.data.in_memory import as_texts
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Explanation, SimilarRecord
from keras_capsmlc.review import inputs
from keras_capsmlc.review.copies import words_of

_SIMILAR = 5


def explain(
    model: inputs.Model, text: str, top_k: int | None = None, like: inputs.Data | None = None
) -> Explanation:
    """Returns the words and the passages behind each of a text's labels.

    Args:
        model: A fitted classifier, a model's folder or a preset's name.
        text: The text. `data.read_document` returns a document's.
        top_k: How many of the best labels to explain, in place of the chosen ones.
        like: A `Corpus` or its path. Its five labelled records that are most like the text,
            in any split, become the result's `similar`.
    """
    from keras_capsmlc.pipeline import explaining  # Here, as it imports TensorFlow.

    trained, (text,), similar = inputs.trained(model), as_texts([text]), None
    if like is not None:
        corpus = like if isinstance(like, Corpus) else Corpus(like, columns=trained.columns)
        similar = similar_records(text, corpus, trained.labels.names())
    explanation = explaining.explain(trained, text, top_k)
    return dataclasses.replace(explanation, model_name=inputs.name_of(model, ""), similar=similar)


def similar_records(text: str, corpus: Corpus, names: Mapping[str, str]) -> list[SimilarRecord]:
    """Returns the labelled records nearest to `text` by tf-idf, of those that share a word."""
    records = [x for split in corpus.splits for x in corpus.records(split) if x.labels]
    if not records:
        raise InputError(f"{corpus.name}: no record has a label, so there is none to show.")
    if not words_of(text):
        return []
    # The text is fitted too, so that its words that no record has make it less like them.
    vectorizer = TfidfVectorizer(analyzer=words_of, sublinear_tf=True, dtype=np.float32)
    vectors = vectorizer.fit_transform([*(record.text for record in records), text])
    cosines = (vectors @ vectors[-1].toarray()[0])[:-1]
    best = np.argsort(-cosines, kind="stable")[:_SIMILAR]
    known = {**(own.names() if (own := corpus.labels()) else {}), **names}
    return [
        SimilarRecord(x.id, x.text, x.labels, {c: known[c] for c in x.labels if c in known}, cosine)
        for x, cosine in ((records[place], min(float(cosines[place]), 1.0)) for place in best)
        if cosine > 0
    ]
