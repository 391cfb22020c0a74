"""The functions that an exported model serves."""

from typing import Any

import tensorflow as tf

from keras_capsmlc.evaluation.ranking import REVIEW_REASONS
from keras_capsmlc.pipeline.choosing import Answer
from keras_capsmlc.pipeline.explaining import has_evidence, word_evidence
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving.format_4 import layers_of, variables_of
from keras_capsmlc.support.look_up import row_ids
from keras_capsmlc.text.words import TEXTS, Words

EXPLAINED_LABELS = 5
WORDS_PER_LABEL = 10


def servable(model: TrainedModel) -> tuple[tf.Module, dict[str, Any]]:
    """Returns a module that holds the weights and no Keras object, and its signatures."""
    module, choose = tf.Module(), model.chooser()
    module.weights = variables_of(model)
    # Dropout's seeds are no weights, but a traced layer may hold on to them.
    saved = set(map(id, module.weights.values()))
    variables = (v.value for _, layer in layers_of(model.pipeline) for v in layer.variables)
    module.seeds = [variable for variable in variables if id(variable) not in saved]

    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return _answer(model, choose(model.pipeline(text)), model.most_chosen)

    def explain(text: tf.Tensor) -> dict[str, tf.Tensor]:
        batch = model.pipeline.read(text)
        chosen = choose(model.pipeline.rank(batch))
        count = min(EXPLAINED_LABELS, model.most_chosen)
        evidence = word_evidence(model.pipeline, batch, chosen.labels[:, :count])
        return _answer(model, chosen, count) | _strongest(batch.words, evidence)

    functions = {"serving_default": serve}
    if has_evidence(model.pipeline):
        functions["explain"] = explain
    with tf.device("/CPU:0"):
        return module, {
            name: tf.function(function, autograph=False).get_concrete_function(TEXTS)
            for name, function in functions.items()
        }


def spellings(model: TrainedModel) -> dict[str, list[str]]:
    """Returns the outputs that spell each label. An empty first one stands for padding."""
    columns = {"labels": model.classes, "names": [x.name or x.code for x in model.labels]}
    if any(notations := [label.notation for label in model.labels]):
        columns["notations"] = notations
    return {name: ["", *column] for name, column in columns.items()}


def _answer(model: TrainedModel, chosen: Answer, count: int) -> dict[str, tf.Tensor]:
    """Returns the best `count` labels, as the data spells them and by name."""
    labels, scores, selected = (
        tf.ensure_shape(part[:, :count], [None, count]) for part in chosen[:3]
    )
    return {
        **{name: tf.gather(column, labels + 1) for name, column in spellings(model).items()},
        "scores": scores,
        "selected": selected,
        "doubt": chosen.doubt,
        "needs_review": chosen.reason > 0,
        "review_reason": tf.gather(REVIEW_REASONS, chosen.reason),
    }


def _strongest(words: Words, evidence: tf.Tensor) -> dict[str, tf.Tensor]:
    """Merges each text's repeated words, and returns those most in favour of each label."""
    texts = row_ids(words.typed)
    distinct, group = tf.unique(texts * 2**31 + words.keys)
    firsts = tf.math.unsorted_segment_min(tf.range(tf.size(group)), group, tf.size(distinct))
    weights = tf.math.unsorted_segment_sum(evidence, group, tf.size(distinct))

    def by_text(values: tf.Tensor) -> tf.Tensor:
        rows = tf.gather(texts, firsts)
        ragged = tf.RaggedTensor.from_value_rowids(
            values, rows, words.typed.nrows(), validate=False
        )
        table = ragged.to_tensor()
        return tf.pad(table, [[0, 0], [0, WORDS_PER_LABEL], *[[0, 0]] * (table.shape.rank - 2)])

    best, places = tf.math.top_k(tf.transpose(by_text(weights), [0, 2, 1]), WORDS_PER_LABEL)
    spellings = tf.concat([[""], tf.gather(words.typed.values, firsts)], 0)
    chosen = tf.gather(by_text(tf.range(tf.size(firsts)) + 1), places, batch_dims=1)
    return {
        "words": tf.gather(spellings, tf.where(best > 0, chosen, 0)),
        "weights": tf.nn.relu(best),
    }
