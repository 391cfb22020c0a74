"""Takes the Keras network out of a saved model."""

from typing import Any

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.fitting.preprocessor import TextPreprocessor
from keras_capsmlc.models.hypercaps import HyperCaps
from keras_capsmlc.saving.storage import load_model
from keras_capsmlc.support.options import among, declared_by
from keras_capsmlc.support.runtime import require_tensorflow
from keras_capsmlc.support.saveable import named_weights
from keras_capsmlc.support.threads import outside_strategy


def network_of(name: str) -> Any:
    """Returns the `HyperCaps` of a preset or a model's folder, with a preprocessor, compiled."""
    require_tensorflow()
    model = outside_strategy(load_model, name)
    pipeline, labels = model.pipeline, model.trained_labels
    if not isinstance(trained := pipeline.network, HyperCaps):
        raise InputError(
            f"{name}: holds no HyperCaps network. Train it again with --options=word_capsules=true."
        )
    network, weights = HyperCaps(**trained.arguments), named_weights(trained)
    for path, weight in named_weights(network).items():
        if not path.startswith("embedding/"):
            weight.assign(weights[path])
    counts, edges = model.training["label_counts"][: len(labels)], labels.hierarchy.edges
    preprocessor = TextPreprocessor(labels.codes, counts, model.training["texts"], edges)
    if trained.arguments["state_width"]:
        preprocessor.encoder = pipeline.encoder
    else:  # A compact table is in 8 bits, so it is read as a text would read it.
        preprocessor.vocabulary, ids = pipeline.tokenizer, np.arange(pipeline.tokenizer.size)
        network.get_layer("embedding").embeddings.assign(trained.get_layer("embedding")(ids))
    recipe = HyperCaps.recipe(model.settings["recipe"], pipeline.encoder is not None)
    # A new network needs many passes over a few texts. Over so many, a trained one forgets.
    options = among(recipe.options, declared_by(NetworkOptions)) | {"min_steps": 0}
    return network.reading(preprocessor, options)
