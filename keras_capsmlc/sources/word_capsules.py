from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from keras_capsmlc.fitting.options import NetworkOptions
from keras_capsmlc.models.hypercaps import HyperCaps
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network import NetworkSource
from keras_capsmlc.support.options import declared_by
from keras_capsmlc.text.batch import Batch

_PROPOSED = 12
_OF_OTHER_FORMS = ("form", "windows", "compressed", "euclidean_candidates")


class WordCapsules(NetworkSource):
    """The network of `HyperCaps.from_texts`, as one of the default model's sources."""

    is_capsules = True

    @classmethod
    def recipe_of(cls, job: Job) -> tuple[Recipe, Mapping[str, Any]]:
        recipe = HyperCaps.recipe(reads_states=job.encoder is not None)
        return recipe, {**recipe.options, **job.options}

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        own = {
            name: x for name, x in HyperCaps.option_types().items() if name not in _OF_OTHER_FORMS
        }
        return own | declared_by(NetworkOptions)

    def propose(self, batch: Batch) -> tf.Tensor | None:
        if self.network.output_shape[-1] <= self.network.arguments["max_candidates"] * 4:
            return None  # So few labels are all candidates anyway.
        return tf.math.top_k(self._chances(batch), min(_PROPOSED, self.network.output_shape[-1]))[1]
