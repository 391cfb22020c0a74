"""Every kind of source. Saved models name these kinds, so a name is never changed."""

import pkgutil

from keras_capsmlc.sources.source import Source
from keras_capsmlc.support.checks import require_choice

BLENDED = {
    "linear": "keras_capsmlc.sources.linear:Linear",
    "opening": "keras_capsmlc.sources.linear:Opening",
    "names": "keras_capsmlc.sources.names.names_source:Names",
    "mentions": "keras_capsmlc.sources.mentions.mentions_source:Mentions",
    "near_in_words": "keras_capsmlc.sources.regressions:NearInWords",
    "near_in_meaning": "keras_capsmlc.sources.regressions:NearInMeaning",
    "label_capsules": "keras_capsmlc.sources.label_capsules:LabelCapsules",
    "word_capsules": "keras_capsmlc.sources.network:WordCapsules",
}
"""The default model's sources, in the order of fitting. The first ranks the labels."""

ALONE = {
    "ranker": "keras_capsmlc.sources.linear:RankerSource",
    "network": "keras_capsmlc.sources.network:NetworkSource",
}
"""The sources through which one of the zoo's other models scores alone."""


def find_source(kind: str) -> type[Source]:
    """Returns the class of a kind of source."""
    kinds = BLENDED | ALONE
    return pkgutil.resolve_name(kinds[require_choice("kind", kind, kinds)])
