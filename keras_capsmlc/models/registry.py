"""The zoo's architectures by name. Each module here has a `RECIPES` dictionary."""

import importlib
from typing import Any

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.registration import HOMES

ARCHITECTURES = {
    "hypercaps": "Hyperbolic capsules (Chen et al. 2020), joined with a sparse linear layer.",
    "capsnet": "Capsules with dynamic routing (Aly et al. 2019).",
    "cnn": "Convolutions and max pooling (Kim 2014).",
    "lstm": "An LSTM with recurrent dropout (Gal and Ghahramani 2016).",
    "svm": "One linear SVM for each label, on tf-idf.",
    "fasttext": "The mean of word and bigram embeddings (Joulin et al. 2017).",
    "xmlcnn": "Convolutions, pooling in chunks and a bottleneck (Liu et al. 2017).",
    "nlpcap": "Capsules routed by kernel density (Zhao et al. 2019).",
    "reggnn": "A CNN and an LSTM joined by a gate (Xu et al. 2019).",
    "sgm": "A decoder that emits labels in sequence (Yang et al. 2018).",
    "sleec": "Label embeddings and nearest neighbours (Bhatia et al. 2015).",
}


def find_recipe(architecture: str, recipe: str) -> Recipe:
    """Returns an architecture's recipe, importing only that architecture."""
    if architecture not in ARCHITECTURES:
        raise InputError(
            f"`architecture` must be one of {', '.join(ARCHITECTURES)}. "
            f"Received: architecture={architecture!r}"
        )
    recipes = importlib.import_module(f"{__package__}.{architecture}").RECIPES
    if recipe not in recipes:
        raise InputError(
            f"`recipe` for {architecture} must be {' or '.join(recipes)}. "
            f"Received: recipe={recipe!r}"
        )
    return recipes[recipe]


def find_class(name: str, base: type) -> Any:
    """Returns the zoo's class that a saved model names, which must be a `base`."""
    if name in HOMES:
        found = getattr(importlib.import_module(f"keras_capsmlc.{HOMES[name]}"), name)
        if issubclass(found, base):
            return found
    raise InputError(f"Expected the name of a {base.__name__}. Received: model={name!r}")


def build_network(name: str, arguments: dict[str, Any]) -> Any:
    """Builds what a network's `described` returned, with no weights, and runs no code from it."""
    from keras_capsmlc.models.safe_config import require_safe  # Here, as they import Keras.
    from keras_capsmlc.models.text_model import TextModel

    require_safe(arguments)
    kind = find_class(name, TextModel)
    return kind.from_config(arguments) if kind is TextModel else kind(**arguments)
