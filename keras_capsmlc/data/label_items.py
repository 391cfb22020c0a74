"""Finds the label names in a list's items: strings, numbers, or objects that have a name."""

from collections.abc import Iterable, Iterator
from typing import Any

from keras_capsmlc.data.marks import as_mark
from keras_capsmlc.data.record import Levels, Marks
from keras_capsmlc.errors import InputError

# In order of preference. A vocabulary knows Annif's subjects by their `uri`.
_NAME_KEYS = ("uri", "name", "label", "display_name", "title", "term", "tag", "value", "id")
_VERDICT_KEYS = ("score", "confidence", "probability", "selected", "checked", "value")


def item_names(items: Iterable[Any], where: str) -> Iterator[str | Levels]:
    """Yields the name or the path of each label.

    >>> list(item_names([7, {"id": 1, "name": "Drama"}, {"choices": ["a", "b"]}], ""))
    ['7', 'Drama', 'a', 'b']
    """
    for item in items:
        if isinstance(item, str | Levels):
            yield item
        elif isinstance(item, dict):
            yield from _from_object(item, where)
        elif isinstance(item, list | tuple | set | bytes):
            raise _no_names(item, where)
        elif item is not None:
            yield str(item)


def _from_object(item: dict, where: str) -> list[str | Levels]:
    if not isinstance(item, Marks):
        # Label Studio's two controls.
        if isinstance(choices := item.get("choices"), list) and all(map(_is_name, choices)):
            return [str(choice) for choice in choices]
        if isinstance(paths := item.get("taxonomy"), list):
            if not all(isinstance(path, list) and all(map(_is_name, path)) for path in paths):
                raise _no_names(item, where)
            return [Levels(map(str, path)) for path in paths]
        key = next((key for key in _NAME_KEYS if _is_name(item.get(key))), None)
        # In `{"name": 1, "age": 0}`, `name` is a label.
        is_marks = all(as_mark(value) is not None for value in item.values())
        if key and (not is_marks or str(item[key]).isalpha() or "id" in item):
            # A score or a verdict may say that the text does not have the label.
            if "start" in item or any(_is_verdict(item.get(k)) for k in _VERDICT_KEYS if k != key):
                raise _no_names(item, where)
            return [str(item[key])]
    names: list[str | Levels] = []
    for name, value in item.items():
        if (mark := as_mark(value)) is None:
            raise InputError(
                f"{where}: expected 0 or 1 for the label {name!r}, found {str(value)[:40]!r}. "
                "Correct it, or name the labels with --indicator_columns or --label_column."
            )
        names += [str(name)] if mark else []
    return names


def _is_name(value: object) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def _is_verdict(value: object) -> bool:
    return isinstance(value, int | float) or str(value).replace(".", "", 1).isdigit()


def _no_names(item: object, where: str) -> InputError:
    return InputError(
        f"{where}: expected label names, found {str(item)[:60]!r}. Write a path as "
        "'Parent > Child', or name another column with --label_column."
    )
