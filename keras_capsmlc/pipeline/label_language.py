"""The language in which a model's labels are shown, where its vocabulary has several."""

import dataclasses

import numpy as np
import tensorflow as tf

from keras_capsmlc.data.vocabulary.languages import choose_language, languages_of
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.support.look_up import look_up, row_ids
from keras_capsmlc.text.ngrams import WORDS, ngram_key
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.words import as_tensor, split_words


def in_language(model: TrainedModel, language: str | None) -> TrainedModel:
    """Returns the model with its labels under their names in `language`, if one is given."""
    labels = model.labels
    if not (language and (tags := {tag for label in labels for tag, _ in label.translations})):
        return model
    tags |= {"" for label in labels if label.name not in dict(label.translations).values()}
    names = labels.names(choose_language(tags, language, "The model's vocabulary"))
    # The usual name may be the one that the data uses, so it stays as a synonym.
    named = (
        dataclasses.replace(x, name=names.get(x.code, x.name), synonyms=(x.name, *x.synonyms))
        for x in labels
    )
    return dataclasses.replace(model, labels=Labels(named, retired=labels.retired))


def mentioned_language(model: TrainedModel) -> str | None:
    """Returns the language whose names the training texts mention most.

    It is `None` if the usual names should stay: they are mentioned most, the model has no tf-idf
    features to tell by, or the user chose them over the vocabulary's default language.
    """
    languages = languages_of(model.labels)
    features = next((getattr(x, "features", None) for x in model.pipeline.sources.values()), None)
    tags = (tag for label in model.labels for tag, _ in label.translations)
    if not isinstance(features, TfIdf) or languages[:1] != [choose_language(tags, None, "")]:
        return None
    # An idf is 1 less the logarithm of a share of the texts. The last place is for unknown words.
    shares = np.append(np.exp(1 - features.idf.numpy().astype(float)), 0)

    def mentions(language: str | None) -> float:
        """Counts each name as often as its rarest word occurs."""
        names = [
            dict(x.translations).get(language, "") if language else x.name for x in model.labels
        ]
        words = split_words(as_tensor(names))
        found = shares[look_up(features.keys.value, ngram_key(words.keys, WORDS))]
        rows = tf.unique(row_ids(words.typed)).idx
        return float(tf.reduce_sum(tf.math.segment_min(found, rows)))

    return max([None, *languages], key=mentions)
