"""What saving needs of a layer: its config, and names for its weights that never change."""

import inspect
from collections.abc import Iterator
from typing import Any, TypeVar

import keras

Class = TypeVar("Class", bound=type)

# Where Keras lists again what a layer's attributes hold.
_BOOKKEEPING = {"_layers", "_trainable_variables", "_non_trainable_variables"}


def saveable(cls: Class) -> Class:
    """Registers a class with Keras, and makes a config of its constructor's arguments.

    The class keeps each argument in an attribute of the same name. Keras' own automatic config
    fails at any argument but plain data, even at a NumPy integer.
    """
    names = inspect.getfullargspec(cls.__init__).args[1:]  # type: ignore[misc]

    def get_config(self: Any) -> dict[str, Any]:
        config = super(cls, self).get_config()  # type: ignore[arg-type]
        for name in names:
            value = getattr(self, name)
            config[name] = keras.saving.serialize_keras_object(value) if callable(value) else value
        return config

    cls.get_config = get_config  # type: ignore[attr-defined]
    return keras.saving.register_keras_serializable(package="keras_capsmlc")(cls)


def named_weights(layer: keras.Layer) -> dict[str, keras.Variable]:
    """Returns every weight under its path of attributes, such as `leaves/full/keys`.

    Keras' own names count the layers that the process has made, so they cannot be saved. A
    model's layers go by the names that it gave them.

    Example:

    >>> list(named_weights(keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, name="a")])))
    ['a/kernel', 'a/bias']
    """
    unnamed = {id(weight) for weight in layer.weights}
    found = {}
    for path, weight in _walk(layer, ()):
        if id(weight) in unnamed:
            unnamed.remove(id(weight))
            found["/".join(path)] = weight
    assert not unnamed, f"{layer.name} has a weight that none of its attributes holds."
    return found


def _walk(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], keras.Variable]]:
    children: Any = ()
    if isinstance(value, keras.Variable):
        yield path, value
    elif isinstance(value, keras.Model):
        children = ((layer.name, layer) for layer in value.layers)
    elif isinstance(value, keras.Layer):
        children = sorted(item for item in vars(value).items() if item[0] not in _BOOKKEEPING)
    elif isinstance(value, list):
        children = enumerate(value)
    for name, child in children:
        yield from _walk(child, (*path, str(name).lstrip("_")))
