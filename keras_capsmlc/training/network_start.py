"""The untrained network, its vocabulary and its first word vectors."""

from typing import Any

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.word_vectors import read_vectors, vector_size
from keras_capsmlc.training.reading import ReadTexts
from keras_capsmlc.training.settings import arguments_for
from keras_capsmlc.training.spool import Rows
from keras_capsmlc.training.svd_start import svd_vectors


def choose_tokenizer(texts: ReadTexts, recipe: Recipe, source: TrainedModel | None) -> Vocabulary:
    """Returns the training texts' vocabulary, with that of the model that training starts from."""
    return Vocabulary.fit(
        texts.word_texts,
        recipe.max_length,
        recipe.max_vocabulary,
        recipe.min_count,
        recipe.stop_words,
        source.pipeline.tokenizer.keys.numpy() if source else (),
    )


def build_network(
    task: Task, recipe: Recipe, vectors: str | None, source: TrainedModel | None
) -> Any:
    """Builds the recipe's network, as wide as what it starts from."""
    arguments = arguments_for(recipe.network, recipe)
    if vectors:
        arguments["embedding_dim"] = vector_size(vectors)
    if source is not None:
        config = source.pipeline.network.get_config()
        arguments |= {k: v for k, v in config.items() if k in ("embedding_dim", "capsule_dim")}
    try:
        return recipe.network.for_task(task, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot build the network with options {arguments}: {error}") from error


def start_at_svd(network: Any, tokens: Rows, seed: int) -> None:
    """Fills the word table from the training texts."""
    table = network.get_layer("embedding").embeddings
    table.assign(svd_vectors(tokens, table.numpy(), seed))


def start_at_vectors(pipeline: Pipeline, path: str, tokens: Rows) -> str:
    """Fills the word table from a file, and returns a sentence on how much of it was covered."""
    ids, vectors = read_vectors(path, pipeline.tokenizer)
    if not len(ids):
        raise InputError(f"{path}: has a vector for none of the training texts' words.")
    table = pipeline.network.get_layer("embedding").embeddings
    value = table.numpy()
    value[ids] = vectors
    table.assign(value)
    share = np.bincount(tokens.values, minlength=len(value))[ids].sum() / len(tokens.values)
    return (
        f"{path} covers {len(ids):,} of the vocabulary's {len(value) - 1:,} words, "
        f"and {share:.1%} of the training tokens."
    )
