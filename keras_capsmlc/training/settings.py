import dataclasses
import inspect
import json
import numbers
from collections.abc import Mapping
from typing import Any

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import CORRECTIONS
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import find_recipe

_NOT_OPTIONS = {
    *("network", "ranker", "arguments", "loss", "num_labels", "vocabulary_size", "levels"),
    *("training", "validation", "seed", "track", "start", "form", "task"),
    *("encoder", "cached_states"),
}
_MAY_BE_ZERO = {"bigrams", "characters", "min_steps", "word_dropout"}


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a user chose. `TextClassifier` describes each field."""

    architecture: str
    recipe: str
    vectors: str | None
    encoder: str | None
    start_from: str | None
    epochs: int | None
    seed: int
    options: Mapping[str, Any]

    def resolve(self) -> Recipe:
        """Returns the architecture's recipe, with the user's options in it."""
        recipe = find_recipe(self.architecture, self.recipe)
        if not isinstance(self.seed, numbers.Integral) or not 0 <= self.seed < 2**31:
            raise InputError(f"`seed` must be a whole number from 0. Received: seed={self.seed!r}")
        options = dict(self.options)
        if self.epochs is not None:
            options |= {"epochs": self.epochs, "min_steps": 0}
        fields = {field.name for field in dataclasses.fields(Recipe)} - _NOT_OPTIONS
        known = (
            fields | _parameters(recipe.network) | _parameters(getattr(recipe.ranker, "fit", None))
        )
        if unknown := sorted(set(options) - known):
            raise InputError(
                f"{self.architecture} has no option {', '.join(unknown)}. "
                f"Its options are {', '.join(sorted(known))}."
            )
        changed = {name: options.pop(name) for name in fields & set(options)}
        for name, value in changed.items():
            _check(name, value, getattr(recipe, name))
        if not changed.get("capsules", True) and recipe.ranker is not None:
            changed["network"] = None
        return dataclasses.replace(recipe, arguments={**recipe.arguments, **options}, **changed)

    def require_compatible(self, recipe: Recipe, source: Mapping[str, Any] | None) -> None:
        """Raises `InputError` if the starting points do not suit the recipe or each other."""
        starts = [name for name in ("vectors", "encoder", "start_from") if getattr(self, name)]
        if len(starts) > 1:
            raise InputError(f"Choose one starting point. Received: {' and '.join(starts)}")
        if recipe.network is None and (self.vectors or self.encoder):
            raise InputError(f"This {self.architecture} has no network to read `{starts[0]}`.")
        if self.encoder and (self.architecture, self.recipe) != ("hypercaps", "default"):
            raise InputError("An `encoder` feeds hypercaps with the default recipe, and no other.")
        if source is None:
            return
        theirs = Settings(**source)
        same = (theirs.architecture, theirs.recipe) == (self.architecture, self.recipe)
        if not same or (theirs.resolve().network is None) != (recipe.network is None):
            raise InputError(
                f"{self.start_from} is a {theirs.architecture} model with the {theirs.recipe} "
                "recipe, so train with that architecture, recipe and `capsules` option."
            )

    def to_json(self) -> dict[str, Any]:
        """Returns the fields as plain values. A grid search may have given NumPy's."""
        text = json.dumps(dataclasses.asdict(self), default=lambda value: value.tolist())
        return json.loads(text)


def arguments_for(function: Any, recipe: Recipe) -> dict[str, Any]:
    """Returns the recipe's arguments, less those that are for its other branch."""
    other = getattr(recipe.ranker, "fit", None) if function is recipe.network else recipe.network
    skipped = _parameters(other) - _parameters(function)
    return {name: value for name, value in recipe.arguments.items() if name not in skipped}


def _parameters(function: Any) -> set[str]:
    if function is None:
        return set()
    functions = (
        (function.__init__, function.for_task) if hasattr(function, "for_task") else (function,)
    )
    found = [p for each in functions for p in inspect.signature(each).parameters.values()]
    return {p.name for p in found if p.kind is not p.VAR_KEYWORD} - _NOT_OPTIONS - {"self"}


def _check(name: str, value: Any, default: Any) -> None:
    if name == "correction":
        expected, fits = "extension, removal or threshold", value in CORRECTIONS
    elif isinstance(default, bool):
        expected, fits = "true or false", isinstance(value, bool)
    else:
        whole = isinstance(default, int) or name == "max_steps"
        expected = f"a {'whole ' * whole}number {'from' if name in _MAY_BE_ZERO else 'above'} 0"
        fits = isinstance(value, numbers.Integral if whole else numbers.Real) and (
            float(value) > 0 or (value == 0 and name in _MAY_BE_ZERO)
        )
        fits = fits or (value is None and name in ("decay", "max_steps"))
    if not fits:
        raise InputError(f"`{name}` must be {expected}. Received: {name}={value!r}")
