import dataclasses
from typing import Any

from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.sources.ranker import RankerOptions, RankerSource


class Linear(RankerSource):
    """The default model's first source: an SVM for each label, on words, bigrams and characters."""

    @dataclasses.dataclass(frozen=True)
    class Options(RankerOptions):
        bigrams: float = 0.6
        characters: float = 1.0
        relevance: float = 0.3
        label_names: float | None = None

    @classmethod
    def model_of(cls, recipe: Recipe) -> Any:
        return LabelTree
