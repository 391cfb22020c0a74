import json
import sys
from collections.abc import Mapping
from typing import Any, Self

import keras

from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.layers.word_table import WordTable
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.models.text_model import TextModel, later
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice, require_memory
from keras_capsmlc.support.options import declared_by


class ZooModel(TextModel):
    """The base of the zoo's networks.

    A constructor takes `num_labels`, `vocabulary_size` and options that JSON can hold, and reads
    its tokens through `word_embedding`. Each layer that has weights is given a name, under which
    they are saved. Its module has the `RECIPES`.

    Args:
        inputs: The functional graph's inputs.
        outputs: Its outputs.
        arguments: The constructor's arguments, from which the model is rebuilt on loading.
        **kwargs: For `TextModel`.
    """

    given_by_task: tuple[str, ...] = ()
    """The constructor's arguments that have a default, and yet are no options."""

    def __init__(self, inputs: Any, outputs: Any, arguments: dict[str, Any], **kwargs: Any) -> None:
        if unknown := sorted(kwargs.keys() - declared_by(TextModel.__init__).keys()):
            raise TypeError(f"{type(self).__name__} has no argument `{unknown[0]}`.")
        preprocessor = kwargs.pop("preprocessor", None)
        super().__init__(inputs, outputs, **kwargs)
        self._arguments, self._options = keras.saving.serialize_keras_object(arguments), "{}"
        if preprocessor is not None:
            self.reading(preprocessor, {})

    @classmethod
    def from_texts(
        cls,
        texts: Any,
        labels: Any,
        recipe: str = "default",
        hierarchy: Hierarchy | None = None,
        encoder: Any = None,
        **options: Any,
    ) -> Self:
        """Builds the network for some training texts, ready for `fit` on strings.

        Args:
            texts: Strings, such as a pandas column.
            labels: A list of names for each text, or as for `TextClassifier.fit`.
            recipe: "default", or "paper" for a paper's own sizes and settings.
            hierarchy: The label graph, whose ancestors are then learned with each label. By
                default, the one that labels such as `"Fiction > Fantasy"` give.
            encoder: For `HyperCaps`, the name or the folder of a pretrained transformer, or "auto".
            **options: The constructor's arguments, `vectors`, and a network's options, such as
                `max_length` or `learning_rate`.

        Returns:
            The compiled model, with its `preprocessor`.
        """
        found = cls.recipe(
            "paper" if options.get("form") == "paper" else recipe, encoder is not None
        )
        return later("fitting.strings").from_texts(
            cls, texts, labels, found.options, options, hierarchy, encoder
        )

    @classmethod
    def recipe(cls, name: str = "default", reads_states: bool = False) -> Recipe:
        """Returns one of the network's recipes."""
        modules = (sys.modules[base.__module__] for base in cls.__mro__)
        recipes = next(each.RECIPES for each in modules if hasattr(each, "RECIPES"))
        return recipes[require_choice("recipe", name, recipes)]

    @classmethod
    def for_task(cls, task: Task, **options: Any) -> Self:
        """Builds the model for a training set.

        Override it to derive options, or starting weights, from the training labels.
        """
        return cls(task.num_labels, task.vocabulary_size, **options)

    @classmethod
    def option_types(cls) -> dict[str, Any]:
        """Returns the type of each argument, here and in `for_task`, that a user may set."""
        return declared_by(cls.__init__, cls.given_by_task) | declared_by(cls.for_task)

    @staticmethod
    def arguments_of(constructor_locals: dict[str, Any]) -> dict[str, Any]:
        """Returns a constructor's arguments, given `locals()` from its first line."""
        skipped = ("self", "kwargs", "__class__")
        return {name: value for name, value in constructor_locals.items() if name not in skipped}

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON holds them."""
        return json.loads(json.dumps(keras.saving.deserialize_keras_object(dict(self._arguments))))

    @property
    def recipe_options(self) -> Mapping[str, Any]:
        return json.loads(self._options)

    def recipe_loss(self) -> Any:
        return (self.recipe().loss or super().recipe_loss)()

    def reading(self, preprocessor: Any, options: Mapping[str, Any]) -> Self:
        """Gives the network a preprocessor and the options of its training, and compiles it."""
        self.preprocessor, self._options = preprocessor, json.dumps(options)
        self.compile()
        return self

    def described(self) -> tuple[str, dict[str, Any]]:
        return type(self).__name__, self.arguments

    def network_config(self) -> dict[str, Any]:
        return {**self._arguments, "name": self.name, "trainable": self.trainable}

    def get_config(self) -> dict[str, Any]:
        options = {"recipe_options": self.recipe_options} if self.preprocessor is not None else {}
        frozen = [layer.name for layer in self.layers if layer.weights and not layer.trainable]
        return super().get_config() | options | ({"frozen": frozen} if frozen else {})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = keras.saving.deserialize_keras_object(config)
        preprocessor, options = config.pop("preprocessor", None), config.pop("recipe_options", {})
        frozen, model = config.pop("frozen", ()), cls(**config)
        for name in frozen:
            model.get_layer(name).trainable = False
        return model if preprocessor is None else model.reading(preprocessor, options)


def token_input() -> Tensor:
    """Returns the symbolic `[batch, length]` token ids."""
    return keras.Input((None,), dtype="int32", name="token_ids")


def word_embedding(vocabulary_size: int, embedding_dim: int, **kwargs: Any) -> keras.Layer:
    """Returns the word table, under the name by which pretrained vectors find it."""
    require_memory(
        vocabulary_size * embedding_dim,
        "The word table",
        "Lower `vocabulary_size` or `embedding_dim`.",
    )
    return WordTable(vocabulary_size, embedding_dim, name="embedding", **kwargs)
