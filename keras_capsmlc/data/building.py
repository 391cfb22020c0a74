"""Makes a hierarchy or a vocabulary of what was read, with errors that name the file."""

from collections.abc import Iterable

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Label, Labels


def build_hierarchy(edges: Iterable[tuple[str, str]], source_name: str) -> Hierarchy:
    """Returns the hierarchy of `edges`."""
    try:
        return Hierarchy(edges)
    except InputError as error:
        raise InputError(f"{source_name}: {error}") from None


def build_labels(labels: list[Label], source_name: str) -> Labels:
    """Returns the vocabulary of `labels`."""
    try:
        return Labels(labels)
    except InputError as error:
        raise InputError(f"{source_name}: {error}") from None
