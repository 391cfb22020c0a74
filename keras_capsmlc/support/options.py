"""Options: a part declares its own as annotated fields or arguments, and takes those it names."""

import dataclasses
import inspect
import math
import types
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Literal, TypeVar

from keras_capsmlc.errors import InputError

Options = TypeVar("Options")


@dataclasses.dataclass(frozen=True)
class AtLeast:
    """An option's lowest value, in `Annotated`. By default 1 for `int`, and 0 for `float`."""

    value: float


def declared_by(function: Callable[..., Any], skipped: Collection[str] = ()) -> dict[str, Any]:
    """Returns the type of each argument that has a default, of a function or of a dataclass."""
    return {
        name: parameter.annotation
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty and name not in skipped
    }


def among(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Returns the options that have one of `names`."""
    return {name: value for name, value in options.items() if name in names}


def filled(kind: type[Options], options: Mapping[str, Any]) -> Options:
    """Returns a dataclass of options, with those of `options` that it declares."""
    return kind(**among(options, declared_by(kind)))


def checked(name: str, value: Any, annotation: Any) -> Any:
    """Returns a JSON value as the option's type, or raises `InputError`."""
    least = None
    if typing.get_origin(annotation) is Annotated:
        annotation, least = annotation.__origin__, annotation.__metadata__[0].value
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    kinds = typing.get_args(annotation) if is_union else (annotation,)
    if value is None and type(None) in kinds:
        return None
    number = type(value) in (int, float) and math.isfinite(value)
    if bool in kinds:
        expected, fits = "true or false", isinstance(value, bool)
    elif int in kinds:
        least = 1 if least is None else least
        expected, fits = f"a whole number from {least}", number and value % 1 == 0
        fits = fits and value >= least
        value = int(value) if fits else value
    elif float in kinds:
        expected, fits = f"a number from {least or 0:g}", number and value >= (least or 0)
    elif typing.get_origin(annotation) is Literal:
        choices = typing.get_args(annotation)
        expected, fits = " or ".join(choices), value in choices
    elif str in kinds:
        expected, fits = "a word", isinstance(value, str)
    else:
        expected, fits = "a list such as [2,4,8]", isinstance(value, list)
    if not fits:
        raise InputError(f"`{name}` must be {expected}. Received: {name}={value!r}")
    return value
