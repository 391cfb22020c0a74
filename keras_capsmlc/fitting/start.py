"""An untrained network, whose word table starts from word vectors, an SVD or nothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from keras_capsmlc.errors import InputError
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.fitting.svd_start import svd_vectors
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.support.options import among, declared_by, filled
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.word_vectors import read_vectors, vector_size


def reading_of(options: NetworkOptions) -> dict[str, Any]:
    """Returns the arguments of `Vocabulary.fit`."""
    names = "max_length", "min_count", "max_share", "stop_words", "bag", "stems", "pairs"
    return {"most": options.max_vocabulary} | {name: getattr(options, name) for name in names}


def untrained(
    kind: Any,
    options: Mapping[str, Any],
    labels: scipy.sparse.csr_array,
    levels: list[int],
    vocabulary: Vocabulary | None,
    tokens: Rows | None,
    state_width: int | None,
    seed: int,
    progress: Progress,
) -> Any:
    """Builds a network for some training texts.

    Args:
        kind: Its class.
        options: The recipe's and the user's.
        labels: `[texts, labels]`.
        levels: Each label's depth in the hierarchy.
        vocabulary: Its tokens, or None if it reads an encoder's states.
        tokens: Each text's ids.
        state_width: The size of a state.
        seed: For anything random.
        progress: Where to report.
    """
    given, settings = (
        among(options, [*kind.option_types(), "name"]),
        filled(NetworkOptions, options),
    )
    arguments = dict(given)
    if path := options.get("vectors"):
        arguments["embedding_dim"] = vector_size(path)
    if vocabulary is None:
        if path or "state_width" not in declared_by(kind.__init__):
            raise InputError("Only HyperCaps reads an `encoder`, and then it reads no `vectors`.")
        arguments["state_width"] = state_width
    task = Task(labels, levels, vocabulary.size if vocabulary else 1, settings.max_length, seed)
    try:
        network = kind.for_task(task, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot build the network with options {given}: {error}") from error
    if vocabulary is None or tokens is None or not (path or settings.svd_start):
        return network

    embeddings = network.get_layer("embedding").embeddings
    table = embeddings.numpy()
    if path:
        ids, vectors = read_vectors(path, vocabulary)
        if not len(ids):
            raise InputError(f"{path}: has a vector for none of the training texts' words.")
        table[ids] = vectors
        share = np.bincount(tokens.values, minlength=len(table))[ids].sum() / len(tokens.values)
        progress.say(
            f"{path} covers {len(ids):,} of the vocabulary's {len(table) - 1:,} words, "
            f"and {share:.1%} of the training tokens."
        )
    embeddings.assign(table if path else svd_vectors(tokens, table, seed))
    return network
