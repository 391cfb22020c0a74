"""Every kind of source. Saved models name these kinds, so a name is never changed."""

import pkgutil

from keras_capsmlc.sources.source import Source
from keras_capsmlc.support.checks import require_choice

BLENDED = {
    "linear": "keras_capsmlc.sources.linear:Linear",
    "names": "keras_capsmlc.sources.names:Names",
    "near_in_words": "keras_capsmlc.sources.near_in_words:NearInWords",
    "near_in_meaning": "keras_capsmlc.sources.near_in_meaning:NearInMeaning",
    "label_capsules": "keras_capsmlc.sources.label_capsules:LabelCapsules",
    "word_capsules": "keras_capsmlc.sources.word_capsules:WordCapsules",
}
"""The default model's sources, in the order of fitting. The first shortlists the labels."""

ALONE = {
    "ranker": "keras_capsmlc.sources.ranker:RankerSource",
    "network": "keras_capsmlc.sources.network:NetworkSource",
}
"""The sources through which one of the zoo's other models scores alone."""


def find_source(kind: str) -> type[Source]:
    """Returns the class of a kind of source."""
    kinds = BLENDED | ALONE
    return pkgutil.resolve_name(kinds[require_choice("kind", kind, kinds)])


def kind_of(source: Source) -> str:
    """Returns the kind under which a source is saved."""
    return next(kind for kind in BLENDED | ALONE if find_source(kind) is type(source))
