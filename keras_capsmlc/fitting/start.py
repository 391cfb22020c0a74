"""A network's vocabulary, and where its word table starts: vectors, an SVD or nothing."""

from typing import Any

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network.network_options import NetworkOptions
from keras_capsmlc.sources.network.svd_start import svd_vectors
from keras_capsmlc.support.options import among
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.word_vectors import read_vectors, vector_size

_ENOUGH_TO_BE_COMMON = 200


def choose_vocabulary(job: Job, options: NetworkOptions) -> Vocabulary:
    """Returns the training texts' commoner words."""
    limits = (options.max_length, options.max_vocabulary, options.min_count, options.stop_words)
    max_count = max(options.max_share * len(job.training), _ENOUGH_TO_BE_COMMON)
    return Vocabulary.fit(job.training.texts.word_texts(), *limits, max_count)


def untrained(job: Job, model: Any, size: int, max_length: int, **fixed: Any) -> Any:
    """Builds a network for `size` token ids, as wide as its starting point needs."""
    arguments = fixed | among(job.options, model.option_types())
    if path := job.options.get("vectors"):
        arguments["embedding_dim"] = vector_size(path)
    levels = [job.trained.hierarchy.depth(code) for code in job.trained.codes]
    try:
        task = Task(job.training.labels, levels, size, max_length, job.seed)
        return model.for_task(task, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        given = among(job.options, model.option_types())
        raise InputError(f"Cannot build the network with options {given}: {error}") from error


def start_word_table(
    job: Job, options: NetworkOptions, layer: Any, vocabulary: Vocabulary, tokens: Rows
) -> None:
    """Fills the rows of the words that the starting point knows."""
    table = layer.embeddings.numpy()
    if path := job.options.get("vectors"):
        ids, vectors = read_vectors(path, vocabulary)
        if not len(ids):
            raise InputError(f"{path}: has a vector for none of the training texts' words.")
        table[ids] = vectors
        share = np.bincount(tokens.values, minlength=len(table))[ids].sum() / len(tokens.values)
        job.progress.say(
            f"{path} covers {len(ids):,} of the vocabulary's {len(table) - 1:,} words, "
            f"and {share:.1%} of the training tokens."
        )
    elif options.svd_start:
        table = svd_vectors(tokens, table, job.seed)
    layer.embeddings.assign(table)
