"""Labels written as paths, such as `Fiction > Fantasy`, and the hierarchy that they imply."""

import re
import unicodedata
from collections.abc import Iterable

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.request import NONE

LabelPath = tuple[str, ...]

# The spaces are required, so that `age>65` and `a->b` stay names.
_ARROW = re.compile(r"\s>(?:\s|$)")


def clean_name(name: str) -> str:
    """Evens out what cannot be seen: spaces around a name, no-break spaces, and accents (NFC)."""
    return unicodedata.normalize("NFC", name).strip().replace("\xa0", " ")


def split_path(label: str, separator: str | None = None) -> LabelPath:
    """Returns the names on a path, root first: one for a plain label, none for a blank one."""
    if separator == NONE:
        parts = [label]
    else:
        parts = label.split(separator) if separator else _ARROW.split(label)
    return tuple(dict.fromkeys(filter(None, map(clean_name, parts))))


def edges_from_paths(paths: Iterable[LabelPath], source_name: str) -> list[tuple[str, str]]:
    """Returns the `(parent, child)` edges that hold on every path.

    An edge means that the child implies the parent. `Other` in `Fiction > Other` and
    `Nonfiction > Other` implies neither, so a name keeps only the ancestors that all of its
    paths share. Its name cannot be lengthened instead: a file that happened to hold only one
    of the two paths would then name the same label differently.
    """
    shared: dict[str, set[str]] = {}
    direct: dict[str, set[LabelPath]] = {}
    for path in paths:
        for depth, name in enumerate(path):
            shared.setdefault(name, set(path[:depth])).intersection_update(path[:depth])
            direct.setdefault(name, set()).add(path[:depth][-1:])
    repeated = sorted(name for name, parents in direct.items() if len(parents) > 1)
    if repeated:
        warn(
            f"{source_name}: found under more than one parent: {listed(repeated, 5)}. Each such "
            "name is one label, which implies only the ancestors that all of its paths share. To "
            "keep them apart, give them different names."
        )
    return [
        (parent, name)
        for name, ancestors in shared.items()
        for parent in ancestors.difference(*(shared[ancestor] for ancestor in ancestors))
    ]
