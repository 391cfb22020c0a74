import inspect
from typing import Any, TypeVar

import keras

Class = TypeVar("Class", bound=type)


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
