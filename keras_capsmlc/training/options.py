"""Which options a recipe has, and whether a value suits one."""

import dataclasses
import inspect
import math
import typing
from collections.abc import Sequence
from typing import Any

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import CORRECTIONS
from keras_capsmlc.models.recipe import Recipe

_SET_BY_THE_TRAINER = {
    *("self", "network", "ranker", "arguments", "loss", "num_labels", "vocabulary_size", "levels"),
    *("training", "validation", "seed", "track", "start", "names", "form", "task"),
    *("encoder", "cached_states", "with_encoder"),
}
# Whole numbers start at 1 and other numbers at 0, but for these. A shortlist needs 16 labels.
_LOWEST = {"min_steps": 0, "negatives": 0, "routed": 16, "routed_in_training": 22, "kept": 22}
_LOWEST_FRACTION = {"cost": 1e-6, "learning_rate": 1e-12, "decay": 1e-6}


def recipe_fields() -> dict[str, Any]:
    """Returns the type of each field of `Recipe` that a user may set."""
    fields = dataclasses.fields(Recipe)
    return {field.name: field.type for field in fields if field.name not in _SET_BY_THE_TRAINER}


def parameters(function: Any) -> dict[str, Any]:
    """Returns the type of each option of a `ZooModel` class or of a ranker's `fit`."""
    if function is None:
        return {}
    parts = (function.__init__, function.for_task) if hasattr(function, "for_task") else (function,)
    return {
        parameter.name: parameter.annotation
        for part in parts
        for parameter in inspect.signature(part).parameters.values()
        if parameter.kind is not parameter.VAR_KEYWORD and parameter.name not in _SET_BY_THE_TRAINER
    }


def arguments_for(function: Any, recipe: Recipe) -> dict[str, Any]:
    """Returns the recipe's arguments, less those that are for its other branch."""
    other = getattr(recipe.ranker, "fit", None) if function is recipe.network else recipe.network
    skipped = parameters(other).keys() - parameters(function).keys()
    return {name: value for name, value in recipe.arguments.items() if name not in skipped}


def checked(name: str, value: Any, annotation: Any) -> Any:
    """Returns a JSON value as the option's type, or raises `InputError`."""
    kinds = (
        (annotation,) if typing.get_origin(annotation) is Sequence else typing.get_args(annotation)
    )
    kinds = kinds or (annotation,)
    if value is None and type(None) in kinds:
        return None
    number = type(value) in (int, float) and math.isfinite(value)
    if bool in kinds:
        expected, fits = "true or false", isinstance(value, bool)
    elif int in kinds:
        lowest = _LOWEST.get(name, 1)
        expected, fits = (
            f"a whole number from {lowest}",
            number and value % 1 == 0 and value >= lowest,
        )
        value = int(value) if fits else value
    elif float in kinds:
        least = _LOWEST_FRACTION.get(name, 0)
        expected, fits = f"a number from {least:g}", number and value >= least
    elif name == "correction":
        expected, fits = " or ".join(CORRECTIONS), value in CORRECTIONS
    else:
        expected, fits = "a list such as [2,4,8]", isinstance(value, list)
    if not fits:
        raise InputError(f"`{name}` must be {expected}. Received: {name}={value!r}")
    return value
