"""Explains a text's labels, beside the records of a corpus that are most like it."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from keras_capsmlc.data import Corpus, Record
from keras_capsmlc.data.in_memory import as_texts
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Explanation, SimilarRecord
from keras_capsmlc.labels import Labels
from keras_capsmlc.review import inputs
from keras_capsmlc.review.copies import tf_idf_rows, words_of
from keras_capsmlc.review.tagging import rank_for_review

_SIMILAR = 5


def explain(
    model: inputs.Model,
    text: str,
    top_k: int | None = None,
    like: inputs.Data | None = None,
    document: str = "",
) -> Explanation:
    """Returns the words and the passages behind each of a text's labels.

    Args:
        model: A fitted classifier, a model's folder or a preset's name.
        text: The text. `data.read_document` returns a document's.
        top_k: How many of the best labels to explain, in place of the chosen ones.
        like: A `Corpus` or its path. Its five labelled records that are most like the text,
            in any split, become the result's `similar`.
        document: The name of the text's file, which is shown beside each passage.

    Returns:
        The evidence for each label, and whether the text needs review.
    """
    return dataclasses.replace(next(explain_each(model, [text], top_k, like)), document=document)


def explain_each(
    model: inputs.Model,
    texts: Sequence[str],
    top_k: int | None,
    like: inputs.Data | None,
    language: str | None = None,
) -> Iterator[Explanation]:
    """As `explain`, for several texts. The corpus is read once."""
    from keras_capsmlc.pipeline import explaining  # Here, as it imports TensorFlow.

    trained, texts, similar = inputs.trained(model, language), as_texts(texts), None
    if like is not None:
        similar = similar_records(texts, inputs.corpus_of(like, trained), trained.labels)
    for text in texts:
        _, (verdict,) = rank_for_review(trained, [text], trained.point.max_doubt)
        yield dataclasses.replace(
            explaining.explain(trained, text, top_k),
            model_name=inputs.name_of(model, ""),
            review_reason=verdict["review_reason"],
            similar=next(similar) if similar else None,
        )


def similar_records(
    texts: Sequence[str], corpus: Corpus, labels: Labels
) -> Iterator[list[SimilarRecord]]:
    """Yields the labelled records nearest to each text by tf-idf, of those that share a word."""
    records = [x for split in corpus.splits for x in corpus.records(split) if x.labels]
    if not any(words_of(record.text) for record in records):
        raise InputError(f"{corpus.name}: no record has words and a label, so none can be shown.")
    # The texts are fitted too, so that their words that no record has make them less like those.
    vectors = tf_idf_rows([*(record.text for record in records), *texts])
    known = (corpus.labels() or Labels()) | labels
    names = known.names()

    def shown(record: Record, cosine: float) -> SimilarRecord:
        codes = tuple(known.resolve(record.labels))
        named = {code: names[code] for code in codes if code in names}
        return SimilarRecord(record.id, record.text, codes, named, min(float(cosine), 1.0))

    for row in range(len(records), vectors.shape[0]):
        cosines = (vectors @ vectors[[row]].toarray()[0])[: len(records)]
        best = np.argsort(-cosines, kind="stable")[:_SIMILAR]
        yield [shown(records[place], cosines[place]) for place in best if cosines[place] > 0]
