import dataclasses
import json
import numbers
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import CorrectionMethod
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.registry import find_recipe
from keras_capsmlc.sources import kinds
from keras_capsmlc.sources.source import Source
from keras_capsmlc.support.options import AtLeast, checked, declared_by
from keras_capsmlc.training.fine_tuning import TuningOptions

_HARMLESS_IN_AN_UPDATE = ("epochs", "min_steps", "blank_is_unlabelled", "mixed_precision")


@dataclasses.dataclass(frozen=True)
class TrainerOptions:
    """What holds for a whole model, whatever its sources.

    Attributes:
        capsules: False leaves the capsule sources out of the default model.
        routed: How many of the first source's best labels are selected as a text's candidates.
        rich_calibration: Whether calibration reads a label's frequency and the other labels'
            scores. Otherwise it is Platt scaling, which leaves the ranking as it is.
        correction: How predictions are made to fit the hierarchy; see `Hierarchy.correct`.
        max_length: The most pieces that an encoder reads at a time. None is 200, or its own limit.
        fine_tune: Whether training changes the encoder's top layers.
        folds: Cross-validates in this many folds, over the training and the validation texts.
            None leaves it to the plan.
        blank_is_unlabelled: Whether a text with no label is one that nobody has labelled yet.
            None decides for each by how like the labelled texts it is.
        blend_network: Whether a small network adds to the blend's regression.
        handed_over: The share of the model's own held-out texts that are rejected as
            out-of-distribution, and go to review as `unfamiliar`.
        calibrate: False leaves a lone source's scores as they are, and chooses the labels that
            reach 0.5, which may be none. A blend of sources is always calibrated.
        refit: Whether the model is trained again on the training and the validation texts
            together, for as many epochs as were best. Its figures and its counts of texts are
            those of the first fit. The linear layer's cost is fixed, as in cross-validation.
    """

    capsules: bool = True
    routed: int = 96
    rich_calibration: bool = False
    correction: CorrectionMethod = "extension"
    max_length: int | None = None
    fine_tune: bool = False
    folds: Annotated[int | None, AtLeast(2)] = None
    blank_is_unlabelled: bool | None = None
    blend_network: bool = False
    handed_over: float = 0.1
    calibrate: bool = True
    refit: bool = False


class CheckedSettings(NamedTuple):
    """What a user asks for, once it has been checked.

    Attributes:
        recipe: The architecture's.
        sources: The classes of the sources that may take part, by name. The first ranks.
        options: The user's, each as its type. `epochs` and `vectors` are among them, if given.
    """

    recipe: Recipe
    sources: Mapping[str, type[Source]]
    options: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a user chose, as a saved model records it. `TextClassifier` describes each field."""

    architecture: str = "hypercaps"
    recipe: str = "default"
    vectors: str | None = None
    encoder: str | None = None
    start_from: str | None = None
    epochs: int | None = None
    seed: int = 0
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    single_label: bool = False
    distil: bool = False
    parents: str | None = None

    def request(self) -> CheckedSettings:
        """Returns what is asked for, or raises `InputError`."""
        recipe = find_recipe(self.architecture, self.recipe)
        if not isinstance(self.seed, numbers.Integral) or not 0 <= self.seed < 2**31:
            raise InputError(f"`seed` must be a whole number from 0. Received: seed={self.seed!r}")
        sources = {name: kinds.find_source(name) for name in kinds.BLENDED}
        if recipe.source:  # Its labels with no texts still need the sources that read names.
            by_name = {name: source for name, source in sources.items() if source.by_name}
            sources = {recipe.source: kinds.find_source(recipe.source), **by_name}
        options = self._checked(recipe, sources)
        starts = [name for name in ("vectors", "encoder", "start_from") if getattr(self, name)]
        if len(starts) > 1:
            raise InputError(f"Choose one starting point. Received: {' and '.join(starts)}")
        if self.vectors and not any(source.reads_vectors for source in sources.values()):
            raise InputError(f"This {self.architecture} has no network to read `vectors`.")
        if self.encoder and recipe.source:
            raise InputError("Only hypercaps with the default recipe can use an `encoder`.")
        if options.get("fine_tune") and options.get("folds"):
            raise InputError("`fine_tune` needs a validation split, so leave `folds` out.")
        for name in ("single_label", "distil"):
            checked(name, getattr(self, name), bool)
        if self.parents is not None:
            checked("parents", self.parents, Literal["implied", "related"])
        if options.get("handed_over", 0) > 0.5:
            raise InputError("`handed_over` is a share of the texts, and must be at most 0.5.")
        options |= {"vectors": self.vectors} if self.vectors else {}
        return CheckedSettings(recipe, sources, options)

    def require_like(self, earlier: Mapping[str, Any], others: Mapping[str, Any]) -> None:
        """Raises `InputError` for what could hold only if the `earlier` model were trained anew.

        Args:
            earlier: The settings of the model that `start_from` names.
            others: Other inputs by name, which must all be empty.
        """
        if (earlier["architecture"], earlier["recipe"]) != (self.architecture, self.recipe):
            raise InputError(
                f"{self.start_from} is a {earlier['architecture']} model with the "
                f"{earlier['recipe']} recipe, so train with that architecture and recipe."
            )
        given = [x for x, value in self.options.items() if earlier["options"].get(x) != value]
        for name in ("single_label", "parents", "distil"):
            if getattr(self, name) not in (None, False, earlier.get(name)):
                given.append(name)
        given += [name for name, value in others.items() if value]
        if unread := [name for name in given if name not in _HARMLESS_IN_AN_UPDATE]:
            raise InputError(
                f"`{unread[0]}` cannot be used with `start_from`, which keeps the earlier "
                "model and adds what it learns from these texts. To train anew, leave `start_from` "
                "out, and give all the texts."
            )

    def to_json(self) -> dict[str, Any]:
        """Returns the fields as plain values. A grid search may have given NumPy's."""
        text = json.dumps(dataclasses.asdict(self), default=lambda value: value.tolist())
        return json.loads(text)

    def _checked(self, recipe: Recipe, sources: Mapping[str, type[Source]]) -> dict[str, Any]:
        """Returns the user's options, each as its type."""
        known = declared_by(TrainerOptions) | declared_by(TuningOptions)
        for source in sources.values():
            known |= source.option_types(recipe)
        known |= dict.fromkeys(list(sources)[1:], bool)
        options = dict(self.options)
        if self.epochs is not None and "epochs" in known:  # With no network, there are no passes.
            options |= {"epochs": self.epochs, "min_steps": 0}
        if unknown := sorted(options.keys() - known.keys()):
            raise InputError(
                f"{self.architecture} has no option {', '.join(unknown)}. "
                f"Its options are {', '.join(sorted(known))}."
            )
        return {name: checked(name, value, known[name]) for name, value in options.items()}
