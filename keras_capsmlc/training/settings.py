import dataclasses
import json
import numbers
from collections.abc import Mapping
from typing import Any

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import find_recipe
from keras_capsmlc.training.options import checked, parameters, recipe_fields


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
        options = {**(recipe.with_encoder if self.encoder else {}), **self.options}
        if self.epochs is not None:
            options |= {"epochs": self.epochs, "min_steps": 0}
        fields = recipe_fields()
        known = (
            parameters(recipe.network) | parameters(getattr(recipe.ranker, "fit", None)) | fields
        )
        if unknown := sorted(options.keys() - known.keys()):
            raise InputError(
                f"{self.architecture} has no option {', '.join(unknown)}. "
                f"Its options are {', '.join(sorted(known))}."
            )
        options = {name: checked(name, value, known[name]) for name, value in options.items()}
        changed = {name: options.pop(name) for name in fields.keys() & options.keys()}
        if not changed.get("capsules", True) and recipe.ranker is not None:
            changed["network"] = None
            options = {k: v for k, v in options.items() if k not in parameters(recipe.network)}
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
